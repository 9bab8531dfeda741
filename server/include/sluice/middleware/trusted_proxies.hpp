#pragma once

#include <string>
#include <vector>

#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

enum class proxy_header { x_forwarded_for, forwarded };

struct trusted_proxies_options {
    /// Where the proxies are: each as "10.0.0.0/8", "fd00::/8" or a single address.
    std::vector<std::string> networks{};
    /// Also trusts a peer that has no IP address, as on a Unix socket.
    bool unix_socket = false;
    /// The header that the proxies write. The other one is ignored, as a client could have forged it.
    proxy_header header = proxy_header::x_forwarded_for;
};

/// Sets `request::client_address()` to the nearest hop that is not a trusted proxy. Add it before any
/// middleware that uses the address. Throws `config_error`.
[[nodiscard]] middleware trusted_proxies(const trusted_proxies_options& options);

}  // namespace sluice
