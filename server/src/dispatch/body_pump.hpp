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
    [[nodiscard]] bool has_events() const noexcept { return source_->heartbeat.has_value(); }
    /// Whether a worker makes the next piece while the last is being sent.
    [[nodiscard]] bool works_ahead() const noexcept { return source_->runs_on != nullptr; }
    /// See `route_options::endless`.
    [[nodiscard]] bool is_endless() const noexcept {
        return endless_.value_or(has_events() && !source_->runs_on);
    }
    [[nodiscard]] bool is_declared_endless() const noexcept { return endless_.value_or(false); }
    /// Whether the producer has kept the client waiting for seconds, and for far longer than ever before.
    [[nodiscard]] bool is_stalled(async::time_point now) const noexcept;
    /// Only for an event stream.
    void send_heartbeat();

private:
    /// Throws `cancelled` once the protocol has detached.
    [[nodiscard]] response_encoder& encoder() const;
    /// These two give the size of what they have sent, or nothing at the end.
    task<std::optional<std::size_t>> send_next_piece();
    task<std::optional<std::size_t>> send_next_span();
    task<body_source::piece> next_within(std::chrono::milliseconds timeout);
    void postpone_heartbeat();

    exchange* exchange_;
    std::shared_ptr<body_source> source_;
    std::optional<bool> endless_;
    std::uint64_t sent_ = 0;
    std::optional<async::time_point> asked_at_;  // For the piece that is being made.
    async::duration longest_wait_{};
    async::detail::wakeup room_;
    async::timer heartbeat_timer_;
};

}  // namespace sluice::detail
