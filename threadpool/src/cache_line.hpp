#pragma once

#include <cstddef>

namespace sluice::threadpool::detail {

/// Data this far apart can be written by different threads without slowing each other.
inline constexpr std::size_t cache_line_size = 64;

}  // namespace sluice::threadpool::detail
