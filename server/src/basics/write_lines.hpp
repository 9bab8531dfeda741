#pragma once

#include <chrono>
#include <string_view>
#include <system_error>

namespace sluice::detail {

/// Writes to a file, pipe or terminal, and removes from `lines` what it has written. Lines of the usual
/// length are not mixed with another writer's. It gives up on a reader that takes nothing for as long as
/// `patience`.
std::error_code write_lines(int file, std::string_view& lines, std::chrono::milliseconds patience);

}  // namespace sluice::detail
