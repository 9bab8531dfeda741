#pragma once

#include <string>
#include <string_view>

namespace thumbnails {

/// The picture as an upright PNG whose longer side is at most `size`, which is above zero. Throws a
/// `sluice::problem` for what it cannot use.
std::string shrink_to_png(std::string_view file, int size);

}  // namespace thumbnails
