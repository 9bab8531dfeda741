#pragma once

#include "upstream/client/client_host.hpp"
#include "upstream/transfer.hpp"

namespace sluice::detail {

/// Starts a transfer over the thread's connections to the upstream that has this `count`.
[[nodiscard]] std::unique_ptr<transfer> start_network_transfer(
    const transfer_setup& setup, const std::shared_ptr<connection_count>& count);

}  // namespace sluice::detail
