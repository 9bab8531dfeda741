#pragma once

#include <cstddef>

#include "transport/output_queue.hpp"

namespace sluice::detail {

#ifdef __linux__
inline constexpr bool can_send_files = true;
#else
inline constexpr bool can_send_files = false;
#endif

/// Sends part of an output that includes a file. Returns a byte count, or `-errno`.
std::ptrdiff_t send_with_file(int socket, const output_queue& output) noexcept;

}  // namespace sluice::detail
