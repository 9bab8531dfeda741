#pragma once

#include <set>
#include <string>
#include <string_view>

#include <sluice/async/io_context.hpp>
#include <sluice/metrics/metrics.hpp>

#include "http/peer.hpp"
#include "transport/close_cause.hpp"

namespace sluice::detail {

/// Counts and logs why one I/O thread closes connections. Clients decide how often that happens, so each
/// reason is logged once in an interval.
class close_log {
public:
    close_log(async::io_context& loop, metrics& registry);

    void write(const ip_address& client, close_cause cause, std::string_view reason);

private:
    async::io_context* loop_;
    std::array<counter*, close_cause_names.size()> counts_{};
    async::time_point interval_end_;
    std::set<std::string, std::less<>> logged_;  // In this interval.
    std::size_t left_out_ = 0;
};

}  // namespace sluice::detail
