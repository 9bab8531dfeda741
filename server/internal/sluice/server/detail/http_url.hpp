#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// These functions throw `std::invalid_argument`, with a text that says why.

namespace sluice::detail {

/// An http or https URL, taken apart.
struct http_url {
    bool is_secure = false;
    /// In lower case, and without brackets.
    std::string host{};
    std::uint16_t port = 0;
    /// For `Host`. It has no port if that is the usual one.
    std::string authority{};
    /// As in "https://example.org:443", always with its port.
    std::string origin{};
    // Both are escaped, and may be empty.
    std::string path{};
    std::string query{};
    /// If set, connections go to this Unix socket.
    std::string socket_path{};

    /// The path and the query, for a request line.
    [[nodiscard]] std::string target() const {
        return (path.empty() ? "/" : path) + (query.empty() ? "" : "?") + query;
    }
    bool operator==(const http_url&) const = default;
};

/// It also takes "unix:/run/app.sock", and "unix:/run/app.sock:/path".
[[nodiscard]] http_url parse_url(std::string_view text);
/// For a `Location` field. It never leads to a Unix socket.
[[nodiscard]] http_url resolve_url(std::string_view base, std::string_view reference);

struct proxy_url {
    enum class protocol : std::uint8_t { http, https, socks4, socks4a, socks5, socks5h };

    protocol kind = protocol::http;
    std::string host{};
    std::uint16_t port = 0;
    std::string user{};
    std::string password{};

    bool operator==(const proxy_url&) const = default;
};

/// Without a scheme, it is `http`.
[[nodiscard]] proxy_url parse_proxy_url(std::string_view text);

}  // namespace sluice::detail
