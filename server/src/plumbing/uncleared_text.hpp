#pragma once

#include <string>

namespace sluice::detail {

/// As `resize`, for a caller that will write the new bytes. They are not cleared first.
void resize_uncleared(std::string& text, std::size_t size);

}  // namespace sluice::detail
