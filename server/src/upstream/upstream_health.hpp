#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/thread_role.hpp>
#include <sluice/executor/detail/cost_estimate.hpp>

#include "upstream/call_source.hpp"

namespace sluice::detail {

/// What recent attempts say about an upstream: whether another is worth making. Safe from any thread.
class upstream_health {
public:
    /// Whether calls have timed out since the last answer, so that `admits` must be asked.
    [[nodiscard]] bool is_circuit_open() const noexcept { return timeouts_ >= timeouts_until_silent; }
    /// False for a call like those that have timed out, except for a probe each second. A probe that would
    /// hold a worker is let through only if no other call holds one.
    [[nodiscard]] bool admits(const call_source& source, async::time_point now, bool others_hold_workers);
    /// Takes a retry from the budget, if there is one, and if an attempt usually fits into the time.
    [[nodiscard]] bool take_retry(async::duration time_left);
    /// After how long a call of that kind has taken far longer than usual.
    [[nodiscard]] async::duration overdue_after(std::uint64_t kind);

    /// For an answer of any status.
    void on_answer(async::time_point now);
    /// For one that needed no retry.
    void on_success(std::uint64_t kind, async::duration took);
    /// Two in a row open the circuit, or one that `is_conclusive`.
    void on_timeout(const call_source& source, async::time_point began, async::time_point now,
                    bool is_conclusive);

private:
    static constexpr int timeouts_until_silent = 2;
    // The budget is counted in successes.
    static constexpr int price_of_retry = 5;
    static constexpr int max_budget = 20 * price_of_retry;

    /// The calls that have timed out since the last answer.
    struct silence {
        call_source first;
        call_source last;
        bool has_many_clients = false;
        bool has_many_paths = false;
        bool has_tried_another = false;
        async::time_point next_probe{};
    };

    async::detail::checked_mutex mutex_;
    int budget_ = max_budget / 2;
    cost_estimate time_{8};
    std::array<cost_estimate, 31> time_by_kind_;  // Kinds that share one are overdue when the slowest is.
    std::atomic<async::time_point> last_answer_{async::time_point::min()};
    std::atomic<int> timeouts_{0};
    silence silence_;
};

}  // namespace sluice::detail
