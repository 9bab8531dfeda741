#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sluice/server/detail/http_url.hpp>

namespace sluice::bench {

using url = detail::http_url;

/// Without a scheme, it is `http`. Nothing if it cannot be an HTTP URL, or has a user name.
[[nodiscard]] std::optional<url> parse_typed_url(std::string_view text);

/// A path and query as typed, made fit for a request line.
[[nodiscard]] std::string request_target(std::string_view typed);

}  // namespace sluice::bench
