#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include <sluice/async/clock.hpp>
#include <sluice/executor/priority.hpp>

namespace sluice::detail {

/// Some jobs, added up.
struct load {
    std::size_t jobs = 0;
    std::size_t bytes = 0;
    async::duration cost{};
};

/// A `load` that workers change without a lock: one of them, at its low priority, could hold a lock for long.
class shared_load {
public:
    void add(const load& more) noexcept {
        jobs_ += more.jobs;
        bytes_ += more.bytes;
        cost_ += more.cost.count();
    }

    void remove(const load& less) noexcept {
        jobs_ -= less.jobs;
        bytes_ -= less.bytes;
        cost_ -= less.cost.count();
    }

    void add_to(load& sum) const noexcept {
        sum.jobs += jobs_;
        sum.bytes += bytes_;
        sum.cost += async::duration{cost_};
    }

private:
    std::atomic<std::size_t> jobs_{0};
    std::atomic<std::size_t> bytes_{0};
    std::atomic<async::duration::rep> cost_{0};
};

/// The work that an executor has accepted and not finished. Safe from any thread.
struct backlog {
    std::array<shared_load, priority_count> waiting_at;
    shared_load at_work;

    [[nodiscard]] load waiting(priority from = priority::lowest) const noexcept {
        load sum;
        for (auto level = static_cast<std::size_t>(from); level < priority_count; ++level) {
            waiting_at[level].add_to(sum);
        }
        return sum;
    }

    [[nodiscard]] load running() const noexcept {
        load sum;
        at_work.add_to(sum);
        return sum;
    }
};

}  // namespace sluice::detail
