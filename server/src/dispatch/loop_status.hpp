#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/atomic_shared.hpp>

#include "dispatch/failure.hpp"

namespace sluice::detail {

struct route;

struct overdue_request {
    /// None that is younger is shown.
    static constexpr std::chrono::seconds min_age{65};

    const route* matched;
    async::time_point arrival;
    failure waits_in;
};

/// What an I/O thread shows to other threads, as it cannot report that it is stuck.
struct loop_status {
    /// Names a route for as long as its code has the thread.
    class serving {
    public:
        serving(loop_status& status, const route* matched) noexcept
            : status_{&status}, outer_{status.served.load(std::memory_order_relaxed)} {
            status.served.store(matched, std::memory_order_relaxed);
        }
        ~serving() { status_->served.store(outer_, std::memory_order_relaxed); }
        serving(const serving&) = delete;
        serving& operator=(const serving&) = delete;

    private:
        loop_status* status_;
        const route* outer_;
    };

    /// When its next timer for measuring the lag should fire.
    std::atomic<async::time_point> next_tick{async::time_point::max()};
    std::atomic<const route*> served{nullptr};
    /// Null if there are none.
    async::detail::atomic_shared<std::vector<overdue_request>> overdue;
};

/// The statuses of an app's I/O threads. Safe from any thread.
class loop_statuses {
public:
    struct stall {
        async::duration length{};
        /// Null if it is in no handler or middleware.
        const route* served = nullptr;
    };

    void add(const loop_status& status) {
        const std::scoped_lock lock{mutex_};
        all_.push_back(&status);
    }
    void remove(const loop_status& status) noexcept {
        const std::scoped_lock lock{mutex_};
        std::erase(all_, &status);
    }

    [[nodiscard]] stall longest_stall(async::time_point now) {
        const std::scoped_lock lock{mutex_};
        stall longest;
        for (const loop_status* const each : all_) {
            if (const async::time_point due = each->next_tick; due < now - longest.length) {
                longest = {now - due, each->served};
            }
        }
        return longest;
    }

    [[nodiscard]] std::vector<overdue_request> overdue_requests() {
        const std::scoped_lock lock{mutex_};
        std::vector<overdue_request> found;
        for (const loop_status* const each : all_) {
            if (const auto of_thread = each->overdue.load()) {
                found.insert(found.end(), of_thread->begin(), of_thread->end());
            }
        }
        return found;
    }

private:
    std::mutex mutex_;
    std::vector<const loop_status*> all_;
};

}  // namespace sluice::detail
