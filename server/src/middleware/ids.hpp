#pragma once

#include <string>
#include <string_view>

#include <sluice/server/request.hpp>

namespace sluice::detail {

/// That many hexadecimal digits, not all zero. They are unlikely to repeat, but could be predicted.
[[nodiscard]] std::string random_id(std::size_t digits);

/// Appends `id` to the prefix of the request's log records.
void add_to_log_prefix(request& req, std::string_view id);

}  // namespace sluice::detail
