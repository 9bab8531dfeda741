#pragma once

#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/metrics/detail/local_histogram.hpp>

#include "dispatch/dispatcher.hpp"

namespace sluice::detail {

/// Measures how late a timer fires, which is how long any event has to wait for the thread, and keeps
/// the thread's `loop_status` current. It belongs to that thread.
class lag_meter {
public:
    explicit lag_meter(dispatcher& thread)
        : thread_{&thread},
          lag_{thread.served().metrics,
               "sluice_io_loop_lag_seconds",
               "How late I/O threads were for a timer.",
               {}},
          timer_{thread.context(), [this] { measure(); }} {
        set_timer();
    }
    ~lag_meter() { thread_->shown().next_tick = async::time_point::max(); }
    lag_meter(const lag_meter&) = delete;
    lag_meter& operator=(const lag_meter&) = delete;

private:
    static constexpr std::chrono::milliseconds interval{250};

    void measure() {
        lag_.observe(
            std::chrono::duration<double>{thread_->context().now() - thread_->shown().next_tick.load()}
                .count());
        std::vector<overdue_request> overdue =
            thread_->unanswered().older_than(overdue_request::min_age, thread_->context().now());
        if (auto& shown = thread_->shown().overdue; !overdue.empty() || shown.load()) {
            shown.store(overdue.empty() ? nullptr
                                        : std::make_shared<std::vector<overdue_request>>(std::move(overdue)));
        }
        set_timer();
    }

    void set_timer() {
        const async::time_point due = thread_->context().now() + interval;
        thread_->shown().next_tick = due;
        timer_.expire_at(due);
    }

    dispatcher* thread_;
    local_histogram lag_;
    async::timer timer_;
};

}  // namespace sluice::detail
