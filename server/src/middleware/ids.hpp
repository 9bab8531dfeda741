#pragma once

#include <string>
#include <string_view>

#include <sluice/server/request.hpp>

namespace sluice::detail {

/// 16 hexadecimal digits, not all zero. They are unlikely to repeat, but could be predicted.
[[nodiscard]] std::string random_id();

/// Adds `id` to what the log's records about the request begin with.
void add_to_log_prefix(request& req, std::string_view id);

}  // namespace sluice::detail
