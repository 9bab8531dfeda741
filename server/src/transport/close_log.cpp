#include "transport/close_log.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sluice::detail {

close_log::close_log(async::io_context& loop, metrics& registry) : loop_{&loop} {
    std::ranges::transform(close_cause_names, counts_.begin(), [&registry](std::string_view cause) {
        return &registry.counter("sluice_connections_closed_total",
                                 "Connections that the server has ended or refused.",
                                 {{"cause", std::string{cause}}});
    });
}

void close_log::write(const ip_address& client, close_cause cause, std::string_view reason) {
    constexpr std::chrono::seconds interval{10};
    constexpr std::size_t max_reasons = 10;
    constexpr std::size_t max_reason_bytes = 300;
    counts_[static_cast<std::size_t>(cause)]->add();
    if (const async::time_point now = loop_->now(); now >= interval_end_) {
        interval_end_ = now + interval;
        logged_.clear();
    }
    reason = reason.substr(0, max_reason_bytes);
    if (logged_.size() >= max_reasons || logged_.contains(reason)) {
        ++left_out_;
        return;
    }
    logged_.emplace(reason);
    const std::size_t others = std::exchange(left_out_, 0);
    loop_->get_scheduler().log().info(fmt::format(
        "closing a connection from {}: {}{}", client == ip_address{} ? "a Unix socket" : client.text(),
        reason, others > 0 ? fmt::format(". {} earlier ones were not logged", others) : ""));
}

}  // namespace sluice::detail
