#pragma once

#include <set>
#include <string>
#include <string_view>

#include <sluice/async/io_context.hpp>

#include "http/peer.hpp"

namespace sluice::detail {

/// Logs why one I/O thread closes connections. Clients decide how often that happens, so each reason is
/// logged once in an interval.
class close_log {
public:
    explicit close_log(async::io_context& loop) noexcept : loop_{&loop} {}

    void write(const ip_address& client, std::string_view reason);

private:
    async::io_context* loop_;
    async::time_point interval_end_;
    std::set<std::string, std::less<>> logged_;  // In this interval.
    std::size_t left_out_ = 0;
};

}  // namespace sluice::detail
