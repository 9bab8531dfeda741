#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include <sluice/async/unique_function.hpp>

namespace sluice::threadpool::detail {

/// A thread that calls a function at a fixed rate, skipping missed ticks.
class ticker {
public:
    using clock = std::chrono::steady_clock;

    /// `on_tick` must not throw.
    explicit ticker(async::unique_function<void()> on_tick) noexcept : on_tick_{std::move(on_tick)} {}
    /// Waits for a tick in progress, but not for the next.
    ~ticker();

    /// Call once, with a positive `interval`. The first tick is that long from now.
    void start(std::chrono::nanoseconds interval);

private:
    /// False if the ticker is destroyed first.
    bool sleep_until(clock::time_point due);

    async::unique_function<void()> on_tick_;
    std::mutex mutex_;
    std::condition_variable stop_requested_;
    bool stopping_ = false;
    std::thread thread_;
};

/// The first time after `now` that is a whole number of intervals from `origin`. Saturates at the maximum.
[[nodiscard]] ticker::clock::time_point next_tick(ticker::clock::time_point origin,
                                                  std::chrono::nanoseconds interval,
                                                  ticker::clock::time_point now) noexcept;

}  // namespace sluice::threadpool::detail
