#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// What one call of a handler has cost. The time in which its thread was preempted is in neither part.
struct handler_run {
    async::duration computed{};
    async::duration blocked{};

    [[nodiscard]] async::duration total() const noexcept { return computed + blocked; }
    [[nodiscard]] bool mostly_blocks() const noexcept { return blocked > 2 * computed; }
};

/// Decides where the plain handler of a light route runs. Measuring a run takes system calls, so that is done
/// only for a route's first runs, after one that seemed long, and on workers. It has no clock. Safe from any
/// thread: of two reports at the same moment, one is ignored.
class handler_placement {
public:
    enum class place : std::uint8_t { fixed, unwatched, watched, cpu_workers, waiting_workers };
    enum class change : std::uint8_t { none, moved, returned };

    static constexpr std::chrono::milliseconds long_run{1};

    /// Until then it is `fixed` on the I/O threads.
    void allow_moving() noexcept { place_ = place::watched; }
    /// For good. It may be `returned` by that.
    change fix() noexcept;

    [[nodiscard]] place where() const noexcept { return place_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool has_moved() const noexcept { return where() >= place::cpu_workers; }
    /// Not before a run has been watched, which would show that the handler uses its event loop.
    [[nodiscard]] bool may_offload() const noexcept { return where() != place::fixed && was_watched_; }
    /// The last long run.
    [[nodiscard]] async::duration last_cost() const noexcept { return last_cost_; }

    /// For a long run that was not measured, and so may only have been preempted.
    void on_unmeasured_long_run(async::duration took) noexcept;
    change record(handler_run run, async::time_point now) noexcept;

private:
    static constexpr std::int64_t shortest_watch = 64;

    change record_on_io_thread(handler_run run, async::time_point now) noexcept;
    change record_on_worker(handler_run run, async::time_point now) noexcept;
    void note_long_run(handler_run run, async::time_point now) noexcept;
    void watch_after(async::duration took) noexcept;
    /// Unless it has become `fixed`.
    void go_to(place next) noexcept;
    void choose_workers() noexcept;

    std::atomic<place> place_{place::fixed};
    std::atomic<async::duration> last_cost_{};
    std::atomic<bool> was_watched_{false};

    std::atomic_flag is_updating_;  // Guards the rest.
    std::int64_t runs_to_watch_ = shortest_watch;
    async::duration debt_{};  // Long runs add to it, and cheap ones pay it off.
    handler_run recent_;      // A moving sum of long runs.
    async::time_point last_long_run_;
    async::time_point returned_at_;
    std::int64_t cheap_runs_ = 0;
    std::int64_t backoff_factor_ = 1;  // Multiplies the evidence that a return needs.
};

}  // namespace sluice::detail
