#include "ticker.hpp"

#include <sluice/threadpool/detail/start_thread.hpp>

namespace sluice::threadpool::detail {

ticker::~ticker() {
    {
        const std::scoped_lock lock{mutex_};
        stopping_ = true;
    }
    stop_requested_.notify_one();
    if (thread_.joinable()) {
        thread_.join();
    }
}

void ticker::start(std::chrono::nanoseconds interval) {
    thread_ = start_thread("sluice-timer", [this, interval, origin = clock::now()] {
        auto due = next_tick(origin, interval, origin);
        while (sleep_until(due)) {
            on_tick_();
            due = next_tick(origin, interval, clock::now());
        }
    });
}

bool ticker::sleep_until(clock::time_point due) {
    std::unique_lock lock{mutex_};
    return !stop_requested_.wait_until(lock, due, [this] { return stopping_; });
}

ticker::clock::time_point next_tick(ticker::clock::time_point origin, std::chrono::nanoseconds interval,
                                    ticker::clock::time_point now) noexcept {
    constexpr auto never = ticker::clock::time_point::max();
    const auto remaining = interval - (now - origin) % interval;
    return remaining < never - now ? now + remaining : never;
}

}  // namespace sluice::threadpool::detail
