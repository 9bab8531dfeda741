#pragma once

#include <memory>
#include <optional>

#include <sluice/io/detail/byte_buffer.hpp>
#include <sluice/server/detail/http_url.hpp>

#include "upstream/client/socket_address.hpp"

namespace sluice::detail {

/// Asks a proxy for a tunnel, with CONNECT or SOCKS. It does no I/O itself.
class proxy_handshake {
public:
    virtual ~proxy_handshake() = default;

    /// Once the tunnel is open, it gives the bytes that have come through that. Throws `upstream_error`.
    [[nodiscard]] virtual std::optional<std::string> on_input(std::string_view bytes,
                                                              byte_buffer& output) = 0;
};

/// Writes the first message. `address` is the server's, unless the proxy is to look that up. Throws
/// `upstream_error`.
[[nodiscard]] std::unique_ptr<proxy_handshake> begin_proxy_handshake(
    const proxy_url& proxy, const http_url& server, const std::optional<socket_address>& address,
    byte_buffer& output);

/// The value of `Proxy-Authorization`. Empty if the proxy has no user.
[[nodiscard]] std::string proxy_authorization(const proxy_url& proxy);

}  // namespace sluice::detail
