#pragma once

#include <span>
#include <string>
#include <string_view>

#include <sluice/server/response.hpp>

namespace sluice::detail {

/// The values of all the fields of that name as one list, which is what they mean (RFC 9110, section 5.3).
[[nodiscard]] std::string combined_value(std::span<const field> fields, std::string_view name);

/// Adds `name` to the response's `Vary` field, unless `Vary` already covers it.
void add_vary(response& answer, std::string_view name);

}  // namespace sluice::detail
