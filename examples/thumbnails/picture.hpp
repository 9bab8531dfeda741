#pragma once

#include <string>
#include <string_view>

namespace thumbnails {

/// The picture as a PNG whose longer side is at most `size`. Throws a `sluice::problem` for what it cannot
/// use. It does not turn a photograph by its Exif orientation.
std::string shrink_to_png(std::string_view file, int size);

}  // namespace thumbnails
