#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "http/peer.hpp"

namespace sluice::detail {

/// The header of the PROXY protocol, version 1 or 2, with which a load balancer names the client.
struct proxy_preamble {
    enum class state : std::uint8_t { incomplete, missing, malformed, complete };

    state progress;
    std::size_t size = 0;
    /// Empty if the balancer names none, as for its own health checks.
    std::optional<ip_address> client{};
};

/// `bytes` are all that the connection has sent so far.
[[nodiscard]] proxy_preamble parse_proxy_preamble(std::string_view bytes);

/// For a request that is malformed. `bytes` may lack the line ends before it.
[[nodiscard]] bool looks_like_proxy_preamble(std::string_view bytes) noexcept;

inline constexpr std::string_view unexpected_proxy_preamble =
    "the connection begins with a PROXY protocol header, but the listener's proxy_protocol setting is off";

}  // namespace sluice::detail
