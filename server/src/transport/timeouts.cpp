#include "transport/timeouts.hpp"

namespace sluice::detail {

timeouts::timeouts(async::io_context& context, running_clock& clock, const limits& bounds,
                   void (*on_timeout)(entry&))
    : clock_{&clock}, on_timeout_{on_timeout}, timer_{context, [this] { expire(); }} {
    of(timeout_kind::request).length = bounds.idle_timeout;
    of(timeout_kind::head).length = bounds.header_timeout;
    of(timeout_kind::progress).length = bounds.body_timeout;
    // Only a check can see a slow reader's progress, so this one comes round several times in the timeout.
    of(timeout_kind::write).length =
        std::min<async::duration>(async::duration{bounds.body_timeout} / 4, std::chrono::seconds{1});
    of(timeout_kind::close).length = linger;
}

void timeouts::start(entry& waiter, timeout_kind what) {
    waiter.unlink();
    of(what).waiting.push_back(waiter);
    waiter.expiry_ =
        what == timeout_kind::nothing ? async::time_point::max() : clock_->now() + of(what).length;
    wake_by(waiter.expiry_);
}

std::vector<timeouts::wait> timeouts::all() {
    std::vector<wait> waits;
    for (std::size_t index = 0; index < kinds_.size(); ++index) {
        for (entry& waiter : kinds_[index].waiting) {
            const async::time_point began = std::min(waiter.expiry_ - kinds_[index].length, clock_->now());
            waits.push_back({&waiter, static_cast<timeout_kind>(index), clock_->now() - began});
        }
    }
    return waits;
}

void timeouts::wake_by(async::time_point when) {
    if (when < next_wake_) {
        timer_.expire_at(clock_->to_loop_time(when));
        next_wake_ = when;
    }
}

void timeouts::expire() {
    next_wake_ = async::time_point::max();
    const async::time_point present = clock_->now();
    for (kind& each : kinds_) {
        while (!each.waiting.empty() && each.waiting.front().expiry_ <= present) {
            entry& late = each.waiting.front();
            start(late, timeout_kind::nothing);
            on_timeout_(late);
        }
        if (!each.waiting.empty()) {
            wake_by(each.waiting.front().expiry_);
        }
    }
}

}  // namespace sluice::detail
