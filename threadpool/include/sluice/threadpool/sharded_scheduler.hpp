#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <sluice/async/logger.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::threadpool {

/// A worker's index plus one.
using worker_id = std::uint32_t;
inline constexpr worker_id invalid_worker_id = 0;

/// How a task's worker is chosen. No policy considers queue limits, so a task can be refused by a full queue
/// while another queue has room.
enum class scheduling_policy : std::uint8_t {
    round_robin,                 ///< Each worker in turn.
    least_loaded,                ///< The shortest queue, not counting running tasks; the lowest id in a tie.
    affinity,                    ///< The task's hint, or else `round_robin`.
    affinity_then_least_loaded,  ///< The task's hint, or else `least_loaded`.
};

/// What `submit` does with a task when the chosen queue is full or the scheduler is not running.
enum class rejection_policy : std::uint8_t {
    reject,       ///< Destroys it and returns false.
    caller_runs,  ///< Runs it, swallows any exception and returns true.
    discard,      ///< Destroys it and returns true.
};

/// Orders the tasks of one worker, and nothing else.
enum class task_priority : std::int32_t { lowest = -2, low = -1, normal = 0, high = 1, highest = 2 };

constexpr scheduling_policy default_scheduling_policy() noexcept {
    return scheduling_policy::affinity_then_least_loaded;
}

constexpr rejection_policy default_rejection_policy() noexcept {
    return rejection_policy::reject;
}

constexpr bool uses_affinity(scheduling_policy policy) noexcept {
    return policy == scheduling_policy::affinity || policy == scheduling_policy::affinity_then_least_loaded;
}

constexpr bool uses_load_balancing(scheduling_policy policy) noexcept {
    return policy == scheduling_policy::least_loaded ||
           policy == scheduling_policy::affinity_then_least_loaded;
}

/// The enumerator's name, or "unknown".
const char* to_string(scheduling_policy policy) noexcept;
const char* to_string(rejection_policy policy) noexcept;
const char* to_string(task_priority priority) noexcept;

/// These identify the calling sharded worker. Any other thread gets false, `invalid_worker_id` and 0.
namespace this_worker {
[[nodiscard]] bool inside() noexcept;
[[nodiscard]] worker_id id() noexcept;
[[nodiscard]] std::size_t index() noexcept;
}  // namespace this_worker

struct task_options {
    task_priority priority = task_priority::normal;
    /// The worker to use, if the policy takes hints. An id past the last worker wraps round.
    worker_id affinity = invalid_worker_id;

    static constexpr task_options with_priority(task_priority level) noexcept { return {.priority = level}; }
    static constexpr task_options with_affinity(worker_id worker) noexcept { return {.affinity = worker}; }
};

struct sharded_metrics {
    std::size_t worker_count = 0;
    std::size_t pending_tasks = 0;
    std::size_t active_tasks = 0;
    std::size_t idle_workers = 0;
    std::size_t busy_workers = 0;
    /// Every attempt, the refused ones too.
    std::uint64_t submitted_tasks = 0;
    std::uint64_t completed_tasks = 0;
    std::uint64_t failed_tasks = 0;
    std::uint64_t rejected_tasks = 0;
};

struct sharded_scheduler_config {
    /// 0 is taken as 1.
    std::size_t worker_count = 1;
    /// Does not count the running task; 0 means no limit.
    std::size_t max_queue_size_per_worker = 0;
    threadpool::scheduling_policy scheduling_policy = default_scheduling_policy();
    threadpool::rejection_policy rejection_policy = default_rejection_policy();
    /// Whether the tasks still queued at `stop()` are run, rather than destroyed.
    bool drain_on_stop = true;
    std::string worker_name_prefix = "sluice-tp";
    async::logger log{};
    /// Runs on each worker before its first task, perhaps on several at once. Exceptions are logged.
    std::function<void(std::size_t index)> on_worker_start{};
};

/// Gives each worker a queue of its own. A task's worker is chosen when it is submitted, and nothing is
/// stolen. Every member but the destructor is safe from any thread, except that a worker must not join or
/// destroy its own scheduler. What a task borrows must live until it has run or been destroyed.
class sharded_scheduler {
public:
    /// Starts no thread.
    explicit sharded_scheduler(sharded_scheduler_config config = {});
    sharded_scheduler(const sharded_scheduler&) = delete;
    sharded_scheduler& operator=(const sharded_scheduler&) = delete;
    /// Stops and joins.
    ~sharded_scheduler();

    /// False if the scheduler was started or stopped before. Also false if a thread cannot be started, which
    /// logs a warning and stops the scheduler for good.
    bool start();
    /// Refuses tasks from now on, and returns at once.
    void stop() noexcept;
    /// Waits for the workers, which end only after `stop()`.
    void join() noexcept;
    [[nodiscard]] bool running() const noexcept;
    /// Blocks until no task is queued or running. Throws `std::logic_error` on one of this scheduler's
    /// workers.
    void wait_idle();

    /// Never waits for room. True if `f` was queued; otherwise the rejection policy decides.
    /// An exception from `f` is counted and dropped.
    template <class F>
    bool submit(F&& f, task_options options = {}) {
        return place(std::forward<F>(f), options);
    }

    /// Throws `std::out_of_range` if there is no such worker.
    [[nodiscard]] std::size_t queue_size(std::size_t index) const;
    /// Evicts nothing. Throws `std::out_of_range` if there is no such worker.
    void set_max_queue_size(std::size_t index, std::size_t limit);
    /// The worker's queued tasks plus its running one, or 0 if there is no such worker. Takes no lock.
    [[nodiscard]] std::size_t load(std::size_t index) const noexcept;

    [[nodiscard]] std::size_t worker_count() const noexcept;
    [[nodiscard]] const sharded_scheduler_config& config() const noexcept;
    [[nodiscard]] sharded_metrics metrics() const;

private:
    friend class sharded_pool;

    bool start_or_throw();
    bool place(async::unique_function<void()> task, task_options options);

    struct impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice::threadpool
