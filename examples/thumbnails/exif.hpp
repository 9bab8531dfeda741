#pragma once

#include <string_view>

namespace thumbnails {

/// What has to be done to a picture's pixels, in this order, to show it upright.
struct orientation {
    bool transposes = false;
    bool flips_across = false;
    bool flips_down = false;
};

/// From a JPEG's Exif data. Any other file, or data that is damaged, needs nothing done.
[[nodiscard]] orientation orientation_of(std::string_view file);

}  // namespace thumbnails
