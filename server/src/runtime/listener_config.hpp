#pragma once

#include <optional>

#include <sluice/settings/options.hpp>

#include "tls/tls.hpp"
#include "transport/listening_socket.hpp"

namespace sluice::detail {

struct listener_config {
    /// Empty for that of `[server]`.
    std::string name;
    listen_address address;
    bool http2 = true;
    std::optional<tls_settings> tls;
    /// The patterns that it serves, and that no listener without a list does. Empty for all the others.
    std::vector<std::string> routes;
};

/// That of `[server]` and `[tls]` first, then each `[listeners.NAME]`. Leaves mistakes for `check()`.
std::vector<listener_config> read_listeners(const options& settings);

}  // namespace sluice::detail
