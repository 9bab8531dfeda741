#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <sluice/server/middleware.hpp>
#include <sluice/server/route_options.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

struct rate_limit_options {
    /// A client's allowance refills evenly, by this many in each `per`.
    std::uint32_t requests = 0;
    std::chrono::milliseconds per = std::chrono::seconds{1};
    /// How many a client can save up. By default, `requests`.
    std::optional<std::uint32_t> burst{};
    /// Who counts as one client. Without it, or for empty text: an IPv4 address, or an IPv6 /64.
    per_request<std::string> key{};
    /// How many clients it has room to remember, at about 35 bytes each, all allocated at once.
    std::size_t max_clients = 65'536;
};

/// Answers 429, with `Retry-After`, to a client that has used up its allowance. All the routes behind it,
/// on all I/O threads, draw on the same one. Throws `config_error`.
[[nodiscard]] middleware rate_limit(rate_limit_options options);

}  // namespace sluice
