#include "picture.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

#include <sluice/server/problem.hpp>

namespace thumbnails {

namespace {

using sluice::problem;
using sluice::status;

constexpr int channels = 4;
constexpr int largest_size = 2048;
/// A small file can claim to be huge, so this is checked before anything is decoded.
constexpr std::int64_t max_pixels = 50'000'000;

}  // namespace

std::string shrink_to_png(std::string_view file, int size) {
    if (size < 1 || size > largest_size) {
        throw problem{status::bad_request, "the size must be from 1 to " + std::to_string(largest_size)};
    }
    const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.data());
    const auto length = static_cast<int>(file.size());
    int width = 0;
    int height = 0;
    if (!stbi_info_from_memory(bytes, length, &width, &height, nullptr) || width < 1 || height < 1) {
        throw problem{status::unsupported_media_type, "this is not a JPEG, PNG, GIF or BMP picture"};
    }
    if (std::int64_t{width} * height > max_pixels) {
        throw problem{status::content_too_large,
                      "the picture has over " + std::to_string(max_pixels) + " pixels"};
    }
    const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels{
        stbi_load_from_memory(bytes, length, &width, &height, nullptr, channels), stbi_image_free};
    if (!pixels) {
        throw problem{status::bad_request, "the picture is damaged"};
    }

    const int longer = std::max({width, height, size});
    const auto shrunk = [&](int side) {
        return std::max(1, static_cast<int>(std::int64_t{side} * size / longer));
    };
    std::vector<stbi_uc> small(static_cast<std::size_t>(shrunk(width)) *
                               static_cast<std::size_t>(shrunk(height)) * channels);
    std::string png;
    const auto collect = [](void* into, void* piece, int piece_size) {
        static_cast<std::string*>(into)->append(static_cast<char*>(piece),
                                                static_cast<std::size_t>(piece_size));
    };
    if (!stbir_resize_uint8_srgb(pixels.get(), width, height, 0, small.data(), shrunk(width), shrunk(height),
                                 0, channels, channels - 1, 0) ||
        !stbi_write_png_to_func(collect, &png, shrunk(width), shrunk(height), channels, small.data(), 0)) {
        throw std::bad_alloc{};
    }
    return png;
}

}  // namespace thumbnails
