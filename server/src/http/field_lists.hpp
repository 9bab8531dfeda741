#pragma once

#include <span>
#include <string>
#include <string_view>

#include <sluice/server/response.hpp>

namespace sluice::detail {

/// The values of all the fields of that name as one list, which is what they mean (RFC 9110, section 5.3).
[[nodiscard]] std::string combined_value(std::span<const field> fields, std::string_view name);

/// Tells caches that the answer depends on that field of the request, unless it says so already.
void add_vary(response& answer, std::string_view name);

}  // namespace sluice::detail
