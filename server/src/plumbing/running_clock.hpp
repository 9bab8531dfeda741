#pragma once

#include <tuple>

#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>

namespace sluice::detail {

/// The clock for a client's timeouts. It stands still while its thread does, as in a paused virtual machine,
/// which it tells by a heartbeat that comes late. It belongs to the loop's thread.
class running_clock {
public:
    explicit running_clock(async::io_context& loop) noexcept
        : loop_{&loop}, heartbeat_{loop, [this] { beat(); }} {}

    /// Up to `interval` of a standstill goes unnoticed. A manual clock jumps on purpose, so it is not
    /// watched.
    void watch(async::duration interval) {
        interval_ = interval;
        if (!loop_->clock()) {
            beat();
        }
    }
    void rest() noexcept {
        heartbeat_.cancel();
        late_from_ = async::time_point::max();
    }

    /// As of the loop's `recent_now`.
    [[nodiscard]] async::time_point now() noexcept {
        const async::time_point real = loop_->recent_now();
        if (real > late_from_) [[unlikely]] {
            lost_ += real - late_from_ + tolerance;
            late_from_ = real + tolerance;
        }
        return real - lost_;
    }
    /// For a timer, which must look at `now` again when it fires.
    [[nodiscard]] async::time_point to_loop_time(async::time_point time) const noexcept {
        return time + lost_;
    }

private:
    static constexpr std::chrono::milliseconds tolerance{50};

    void beat() {
        std::ignore = now();
        const async::time_point due = loop_->recent_now() + interval_;
        late_from_ = due + tolerance;
        heartbeat_.expire_at(due);
    }

    async::io_context* loop_;
    async::time_point late_from_ = async::time_point::max();
    async::duration lost_{};
    async::duration interval_{};
    async::timer heartbeat_;
};

}  // namespace sluice::detail
