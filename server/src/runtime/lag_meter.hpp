#pragma once

#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/metrics/detail/local_histogram.hpp>

namespace sluice::detail {

/// Measures how late a timer fires, which is how long any event has to wait for the thread. It belongs to
/// the context's thread.
class lag_meter {
public:
    lag_meter(async::io_context& context, metrics& registry)
        : context_{&context},
          lag_{registry, "sluice_io_loop_lag_seconds", "How late I/O threads were for a timer.", {}},
          timer_{context, [this] { measure(); }} {
        set_timer();
    }

private:
    static constexpr std::chrono::milliseconds interval{250};

    void measure() {
        lag_.observe(std::chrono::duration<double>{context_->now() - due_}.count());
        set_timer();
    }

    void set_timer() {
        due_ = context_->now() + interval;
        timer_.expire_at(due_);
    }

    async::io_context* context_;
    local_histogram lag_;
    async::timer timer_;
    async::time_point due_;
};

}  // namespace sluice::detail
