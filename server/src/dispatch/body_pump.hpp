#pragma once

#include <memory>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/server/detail/body_source.hpp>

#include "dispatch/response_encoder.hpp"

namespace sluice::detail {

class exchange;

/// Passes a streamed response from its source to the protocol, as fast as the client reads.
class body_pump {
public:
    body_pump(exchange& owner, std::shared_ptr<body_source> source);

    /// Sends all of the body, but does not end the stream. Throws what the source throws, or `cancelled`.
    task<> run();

    [[nodiscard]] std::uint64_t bytes_sent() const noexcept { return sent_; }
    void on_room() noexcept { room_.notify(); }
    [[nodiscard]] bool is_endless() const noexcept { return source_->heartbeat.has_value(); }
    /// Only for an endless body.
    void send_heartbeat();

private:
    /// Throws `cancelled` once the protocol has detached.
    [[nodiscard]] response_encoder& encoder() const;
    task<body_source::piece> next_within(std::chrono::milliseconds timeout);
    void postpone_heartbeat();

    exchange* exchange_;
    std::shared_ptr<body_source> source_;
    std::uint64_t sent_ = 0;
    async::detail::wakeup room_;
    async::timer heartbeat_timer_;
};

}  // namespace sluice::detail
