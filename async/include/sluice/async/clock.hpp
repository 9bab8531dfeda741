#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

namespace sluice::async {

using time_point = std::chrono::steady_clock::time_point;
using duration = std::chrono::steady_clock::duration;

namespace detail {
class timer_queue;
}

/// A clock that moves only when told to, for testing timeouts without waiting for them.
/// Safe from any thread. It must outlive whatever reads it.
class manual_clock {
public:
    [[nodiscard]] time_point now() const noexcept { return now_; }
    /// Timers that have become due fire on their own contexts' threads.
    void advance(duration by);

private:
    friend class detail::timer_queue;

    std::atomic<time_point> now_{time_point{std::chrono::hours{1}}};
    std::mutex mutex_;
    std::vector<detail::timer_queue*> followers_;
};

/// The manual clock's time if there is one, else the steady clock's.
[[nodiscard]] inline time_point now(const manual_clock* clock) noexcept {
    return clock != nullptr ? clock->now() : std::chrono::steady_clock::now();
}

}  // namespace sluice::async
