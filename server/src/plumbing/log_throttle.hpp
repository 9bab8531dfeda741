#pragma once

#include <atomic>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// Lets a record that could flood the log through once in an interval. Safe from any thread.
class log_throttle {
public:
    explicit log_throttle(async::duration interval) noexcept : interval_{interval} {}

    [[nodiscard]] bool allows(async::time_point now) noexcept {
        async::time_point next = next_;
        return now >= next && next_.compare_exchange_strong(next, now + interval_);
    }

private:
    async::duration interval_;
    std::atomic<async::time_point> next_{async::time_point::min()};
};

}  // namespace sluice::detail
