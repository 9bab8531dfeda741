#pragma once

#include "transport/channel.hpp"

namespace sluice::detail {

/// Reads the PROXY protocol's header, takes the peer's address from it, and hands the connection to `next`.
std::unique_ptr<protocol> read_proxy_preamble(channel& wire, protocol_factory next);

}  // namespace sluice::detail
