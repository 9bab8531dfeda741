#pragma once

#include <atomic>
#include <mutex>

#include <sluice/async/detail/queued_job.hpp>
#include <sluice/async/scheduler.hpp>

namespace sluice::detail {

/// A mutex that workers wait for, and I/O threads do not. A worker can lose its CPU while it holds the mutex,
/// and an I/O thread that waited would stall every light request. It is told to try again later instead.
class queue_mutex {
public:
    struct waiter {
        async::scheduler* loop;
        /// Posted to `loop` when the mutex has been released.
        async::detail::queued_job* retry;
        waiter* next = nullptr;
    };

    void lock() { mutex_.lock(); }
    [[nodiscard]] bool try_lock() noexcept { return mutex_.try_lock(); }

    void unlock() noexcept {
        mutex_.unlock();
        for (waiter* each = async::detail::reversed(waiters_.exchange(nullptr)); each != nullptr;) {
            const waiter woken = *std::exchange(each, each->next);
            woken.loop->enqueue(*woken.retry);
        }
    }

    /// Never blocks. If the lock that it returns is empty, the waiter's `retry` will be posted.
    [[nodiscard]] std::unique_lock<queue_mutex> lock_or_retry(waiter& caller) noexcept {
        constexpr int attempts = 64;  // Enough for a holder that is running on another CPU.
        for (int attempt = 0; attempt < attempts; ++attempt) {
            if (mutex_.try_lock()) {
                return {*this, std::adopt_lock};
            }
        }
        caller.next = waiters_;
        while (!waiters_.compare_exchange_weak(caller.next, &caller)) {
        }
        if (mutex_.try_lock()) {  // The holder has left without seeing the waiter.
            unlock();
        }
        return {};
    }

private:
    std::mutex mutex_;
    std::atomic<waiter*> waiters_{nullptr};  // Newest first.
};

using queue_lock = std::unique_lock<queue_mutex>;

}  // namespace sluice::detail
