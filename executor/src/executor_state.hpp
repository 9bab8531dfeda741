#pragma once

#include <array>

#include <sluice/async/logger.hpp>
#include <sluice/executor/executor.hpp>
#include <sluice/metrics/metrics.hpp>

#include "deadlock_detector.hpp"
#include "queue/job_queue.hpp"
#include "worker_states.hpp"

namespace sluice::detail {

/// What is behind an `executor`.
struct executor_state {
    executor_state(const std::string& name, async::logger log, metrics& registry,
                   deadlock_detector& deadlocks, std::shared_ptr<cpu_pacer> pacer);

    std::shared_ptr<job_queue> queue;
    async::logger log;
    /// The same one for all the executors of an app.
    deadlock_detector* deadlocks;
    std::shared_ptr<worker_states> states;

    metrics* registry;
    std::atomic<bool> is_running{false};
    std::atomic<bool> is_used_for_steps{false};
    std::atomic<bool> expects_affinity{false};
    /// How many regular workers it has, if it has spare ones too. Otherwise zero.
    std::atomic<std::size_t> workers_beside_spare{0};
    std::array<counter*, job_outcome_count> outcomes{};
    counter* overruns;
    histogram* queue_wait;
    histogram* run_time;
};

}  // namespace sluice::detail
