#include "catalogue.hpp"

#include <array>
#include <memory>
#include <stdexcept>

#include <zlib.h>

namespace search {
namespace {

/// The content of a gzipped IDX file, without its header.
std::vector<std::byte> read_idx(const std::string& path, std::size_t header_bytes,
                                const std::function<void(std::size_t bytes)>& on_progress) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(path.c_str(), "rb"), gzclose};
    if (!file || gzseek(file.get(), static_cast<z_off_t>(header_bytes), SEEK_SET) < 0) {
        throw std::runtime_error{"cannot read " + path +
                                 "; install dataset-fashion-mnist, or set search.data"};
    }
    constexpr unsigned piece_bytes = 1U << 20U;
    std::vector<std::byte> content;
    for (int count = 1; count > 0; on_progress(content.size())) {
        content.resize(content.size() + piece_bytes);
        count = gzread(file.get(), &content[content.size() - piece_bytes], piece_bytes);
        content.resize(content.size() - piece_bytes + static_cast<std::size_t>(std::max(count, 0)));
    }
    return content;
}

}  // namespace

float append_row(std::span<const std::byte> pixels, std::vector<float>& rows) {
    double squared_length = 0;
    for (const std::byte pixel : pixels) {
        const double value = rows.emplace_back(static_cast<float>(pixel) / 255);
        squared_length += value * value;
    }
    return static_cast<float>(squared_length);
}

catalogue::catalogue(const std::string& folder, const std::function<void(double)>& on_progress)
    : labels_{read_idx(folder + "/train-labels-idx1-ubyte.gz", 8, [](std::size_t) {})} {
    const auto count = static_cast<double>(size());
    pixels_ = read_idx(folder + "/train-images-idx3-ubyte.gz", 16, [&](std::size_t bytes) {
        on_progress(static_cast<double>(bytes) / picture_bytes / count / 2);
    });
    if (size() == 0 || pixels_.size() != size() * picture_bytes) {
        throw std::runtime_error{"the files in " + folder +
                                 " do not have one label for each picture of 28 × 28"};
    }
    rows_.reserve(pixels_.size());
    for (std::size_t id = 0; id < size(); ++id) {
        squared_lengths_.push_back(append_row(picture(id), rows_));
        if (id % 1000 == 0) {
            on_progress(0.5 + static_cast<double>(id) / count / 2);
        }
    }
}

std::span<const std::byte> catalogue::picture(std::size_t id) const {
    return std::span{pixels_}.subspan(id * picture_bytes, picture_bytes);
}

std::string_view catalogue::label(std::size_t id) const {
    static constexpr std::array names{"T-shirt", "Trousers", "Pullover", "Dress", "Coat",
                                      "Sandal",  "Shirt",    "Sneaker",  "Bag",   "Ankle boot"};
    return names.at(static_cast<std::size_t>(labels_.at(id)));
}

}  // namespace search
