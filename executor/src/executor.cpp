#include <sluice/executor/detail/blocking.hpp>
#include <sluice/executor/executor.hpp>

#include "executor_state.hpp"

namespace sluice {

executor::executor(std::string name, std::unique_ptr<detail::executor_state> state) noexcept
    : name_{std::move(name)}, state_{std::move(state)} {}

executor::~executor() = default;

std::size_t executor::waiting() const noexcept {
    return state_->queue->waiting_jobs();
}

std::size_t executor::running() const noexcept {
    return state_->queue->running_jobs();
}

std::size_t detail::worker_count(const executor& target) noexcept {
    return state_of(target).queue->workers();
}

async::duration detail::usual_timeout(const executor& target) noexcept {
    return state_of(target).queue->timeout();
}

bool detail::has_other_route_waiting(const executor& workers, std::uintptr_t route) {
    return state_of(workers).queue->has_other_route_waiting(route);
}

detail::executor_load detail::load_of(const executor& target) noexcept {
    const job_queue& queue = *state_of(target).queue;
    return {queue.work_done(), queue.backlog()};
}

detail::executor_activity detail::activity_of(const executor& target, std::size_t max_jobs) {
    return state_of(target).queue->activity(max_jobs);
}

detail::executor_state& detail::state_of(const executor& target) noexcept {
    return *target.state_;
}

detail::executor_state::executor_state(const std::string& name, async::logger log, metrics& registry,
                                       deadlock_detector& deadlocks, std::shared_ptr<cpu_pacer> pacer)
    : queue{std::make_shared<job_queue>(std::move(pacer))},
      log{std::move(log)},
      deadlocks{&deadlocks},
      states{std::make_shared<worker_states>(name)},
      registry{&registry} {
    const metric_labels own{{"executor", name}};
    constexpr std::array<const char*, job_outcome_count> outcome_names{
        "ran",           "cancelled",        "expired",          "shed",       "refused_queue",
        "refused_bytes", "refused_deadline", "refused_patience", "unsendable", "unavailable",
        "lost"};
    for (std::size_t index = 0; index < job_outcome_count; ++index) {
        outcomes[index] = &registry.counter("sluice_executor_jobs_total", "Jobs by how they ended.",
                                            {own.front(), {"outcome", outcome_names[index]}});
    }
    overruns =
        &registry.counter("sluice_executor_overruns_total", "Jobs that were running at their deadline.", own);
    queue_wait = &registry.histogram("sluice_executor_queue_wait_seconds",
                                     "How long the jobs that ran had waited.", own);
    run_time = &registry.histogram("sluice_executor_run_seconds", "How long jobs ran.", own);

    registry.watch("sluice_executor_queue_length", "Jobs that are waiting.", own,
                   [queue = queue.get()] { return static_cast<double>(queue->waiting_jobs()); });
    registry.watch("sluice_executor_queue_bytes", "Memory that waiting jobs hold.", own,
                   [queue = queue.get()] { return static_cast<double>(queue->waiting_bytes()); });
    registry.watch("sluice_executor_running", "Jobs that are running.", own,
                   [queue = queue.get()] { return static_cast<double>(queue->running_jobs()); });
    registry.watch("sluice_executor_paused_seconds_total",
                   "How long workers have paused to stay within the CPU limit.", own, [queue = queue.get()] {
                       return std::chrono::duration<double>{queue->pacing().paused_time()}.count();
                   });
}

}  // namespace sluice
