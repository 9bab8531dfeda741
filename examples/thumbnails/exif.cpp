#include "exif.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace thumbnails {

namespace {

using namespace std::string_view_literals;

/// Zero beyond the end.
std::size_t number_at(std::string_view bytes, std::size_t at, std::size_t size,
                      bool is_little_endian = false) {
    std::string digits{bytes.substr(std::min(at, bytes.size()), size)};
    if (is_little_endian) {
        std::ranges::reverse(digits);
    }
    std::size_t value = 0;
    for (const char digit : digits) {
        value = value * 256 + static_cast<unsigned char>(digit);
    }
    return digits.size() == size ? value : 0;
}

/// A JPEG is a series of segments, each with a marker and a length. The Exif one holds a TIFF file.
std::string_view tiff_in(std::string_view file) {
    constexpr std::string_view exif_header = "Exif\0\0"sv;
    constexpr std::size_t start_of_image = 0xFFD8;
    constexpr std::size_t application_1 = 0xFFE1;
    constexpr std::size_t start_of_scan = 0xFFDA;
    if (number_at(file, 0, 2) != start_of_image) {
        return {};
    }
    for (std::size_t at = 2; at + 4 <= file.size() && number_at(file, at, 2) != start_of_scan;
         at += 2 + number_at(file, at + 2, 2)) {
        if (number_at(file, at, 2) == application_1 && file.substr(at + 4).starts_with(exif_header)) {
            return file.substr(at + 4 + exif_header.size());
        }
    }
    return {};
}

}  // namespace

orientation orientation_of(std::string_view file) {
    constexpr std::size_t orientation_tag = 0x0112;
    constexpr std::size_t entry_size = 12;
    // By the tag's value, from 1 to 8.
    constexpr std::array<orientation, 8> meanings{{{false, false, false},
                                                   {false, true, false},
                                                   {false, true, true},
                                                   {false, false, true},
                                                   {true, false, false},
                                                   {true, true, false},
                                                   {true, true, true},
                                                   {true, false, true}}};
    const std::string_view tiff = tiff_in(file);
    const auto read = [tiff](std::size_t at, std::size_t size) {
        return number_at(tiff, at, size, tiff.starts_with("II"));
    };
    const std::size_t directory = read(4, 4);
    for (std::size_t index = 0; index < read(directory, 2); ++index) {
        const std::size_t entry = directory + 2 + index * entry_size;
        if (const std::size_t value = read(entry + 8, 2);
            read(entry, 2) == orientation_tag && value >= 1 && value <= 8) {
            return meanings[value - 1];
        }
    }
    return {};
}

}  // namespace thumbnails
