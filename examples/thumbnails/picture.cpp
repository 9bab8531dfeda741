#include "picture.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

#include <sluice/server/problem.hpp>

#include "exif.hpp"

namespace thumbnails {

namespace {

using sluice::problem;
using sluice::status;

/// A small file can claim to be huge, so this is checked before anything is decoded.
constexpr std::int64_t max_megapixels = 110;

struct bitmap {
    int width = 0;
    int height = 0;
    int channels = 0;
    std::vector<stbi_uc> pixels{};

    void allocate() { pixels.resize(offset_of(0, height)); }
    [[nodiscard]] std::size_t offset_of(int x, int y) const {
        return static_cast<std::size_t>((std::int64_t{y} * width + x) * channels);
    }
};

bitmap decode_and_shrink(std::string_view file, int size) {
    const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.data());
    const auto length = static_cast<int>(file.size());
    int width = 0;
    int height = 0;
    if (!stbi_info_from_memory(bytes, length, &width, &height, nullptr) || width < 1 || height == 0) {
        throw problem{status::unsupported_media_type, "this is not a JPEG, PNG, GIF or BMP picture"};
    }
    // A BMP that is stored from the top has a negative height.
    if (width * std::abs(std::int64_t{height}) > max_megapixels * 1'000'000) {
        throw problem{status::content_too_large,
                      "the picture has over " + std::to_string(max_megapixels) + " megapixels"};
    }
    const int channels = file.starts_with("\xFF\xD8") ? 3 : 4;  // A JPEG is never transparent.
    const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels{
        stbi_load_from_memory(bytes, length, &width, &height, nullptr, channels), stbi_image_free};
    if (!pixels) {
        throw problem{status::bad_request, "the picture is damaged"};
    }

    const int longer = std::max({width, height, size});
    const auto shrunk = [&](int side) {
        return std::max(1, static_cast<int>(std::int64_t{side} * size / longer));
    };
    bitmap small{shrunk(width), shrunk(height), channels};
    small.allocate();
    if (!stbir_resize_uint8_srgb(pixels.get(), width, height, 0, small.pixels.data(), small.width,
                                 small.height, 0, channels, channels == 4 ? 3 : STBIR_ALPHA_CHANNEL_NONE,
                                 0)) {
        throw std::bad_alloc{};
    }
    return small;
}

bitmap turned(const bitmap& stored, orientation how) {
    bitmap upright{stored.width, stored.height, stored.channels};
    if (how.transposes) {
        std::swap(upright.width, upright.height);
    }
    upright.allocate();
    for (int y = 0; y < upright.height; ++y) {
        for (int x = 0; x < upright.width; ++x) {
            const int across = how.flips_across ? upright.width - 1 - x : x;
            const int down = how.flips_down ? upright.height - 1 - y : y;
            const std::size_t from =
                how.transposes ? stored.offset_of(down, across) : stored.offset_of(across, down);
            std::copy_n(&stored.pixels[from], stored.channels, &upright.pixels[upright.offset_of(x, y)]);
        }
    }
    return upright;
}

std::string to_png(const bitmap& picture) {
    std::string png;
    const auto collect = [](void* into, void* piece, int piece_size) {
        static_cast<std::string*>(into)->append(static_cast<char*>(piece),
                                                static_cast<std::size_t>(piece_size));
    };
    if (!stbi_write_png_to_func(collect, &png, picture.width, picture.height, picture.channels,
                                picture.pixels.data(), 0)) {
        throw std::bad_alloc{};
    }
    return png;
}

}  // namespace

std::string shrink_to_png(std::string_view file, int size) {
    return to_png(turned(decode_and_shrink(file, size), orientation_of(file)));
}

}  // namespace thumbnails
