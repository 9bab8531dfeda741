#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include <sluice/async/logger.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::threadpool {

struct host_pool_options {
    /// 0 means `host_pool::default_worker_count()`.
    std::size_t workers = 0;
    /// Asks the system not to slow the workers to save power. A refusal is ignored.
    bool fast_threads = false;
    async::logger log{};
    /// Runs on each worker before its first task, perhaps on several at once. Exceptions are logged.
    std::function<void(std::size_t index)> on_worker_start{};
};

/// A fixed set of workers for a program with its own main loop. The workers share one unbounded queue, and
/// each also has a private one. Posted tasks go to a separate queue, which the program runs with
/// `run_posted()`.
///
/// Every member but the destructor is safe from any thread, and inside tasks. What a task borrows must live
/// until the task is destroyed. For a task that may never run, that means until the pool's destructor
/// returns.
class host_pool {
public:
    /// An empty task throws `std::bad_function_call` when it runs. An empty `then` means no continuation.
    using task_type = async::unique_function<void()>;
    /// Where a continuation runs: next on the worker that finished, or in `run_posted()`.
    enum class then_on { pool, posted };
    enum thread_speed { normal_threads, fast_threads };

    /// One less than the usable CPUs, which spares one for the submitter, but at least 1.
    [[nodiscard]] static std::size_t default_worker_count() noexcept;
    /// The size for fork-join work: the physical cores of the fastest kind among the usable CPUs.
    [[nodiscard]] static std::size_t performance_core_count() noexcept;

    /// 0 means `default_worker_count()`.
    explicit host_pool(std::size_t workers = 0, thread_speed speed = normal_threads);
    explicit host_pool(host_pool_options options);
    host_pool(const host_pool&) = delete;
    host_pool& operator=(const host_pool&) = delete;
    /// Destroys every task that has not started, posted ones too, then waits for the running tasks and their
    /// `pool` continuations. Tasks submitted meanwhile are destroyed at once. Must not be called from a task.
    ~host_pool();

    [[nodiscard]] std::size_t worker_count() const noexcept;

    /// The oldest task goes to the first free worker. Submitting never waits for a worker that is taking a
    /// task or falling asleep, only for other submitters.
    void submit(task_type task);
    /// `then` follows once `task` has returned, or has thrown and the handler has seen the exception.
    void submit(task_type task, task_type then, then_on where = then_on::pool);
    /// Runs on that worker alone, in the order of submission. Throws `std::out_of_range` if there is none.
    void submit_to(std::size_t worker, task_type task);
    /// `then` follows the last task to end, and sees the writes of all; with no tasks it is queued at once.
    /// If memory runs out part-way, this throws: the tasks that were queued still run, and `then` never does.
    void submit_batch(std::vector<task_type> tasks, task_type then, then_on where = then_on::pool);

    /// Returns once the workers have run and destroyed all their tasks. Posted tasks do not count.
    /// Throws `std::logic_error` on one of this pool's workers.
    void wait_idle();

    /// Queues a task for `run_posted()`.
    void post(task_type task);
    /// Runs posted tasks on the calling thread, oldest first, until none is left, and returns how many. For
    /// one thread at a time; calls may nest. A `std::exception` goes to the handler. Any other exception
    /// propagates to the caller, and the remaining tasks stay queued.
    std::size_t run_posted();

    /// `handler` gets what tasks and continuations throw, on the thread that threw, so perhaps on several at
    /// once. Without a handler, exceptions are dropped, as are those that the handler throws. Replacing the
    /// handler does not affect a call in progress.
    void on_exception(std::function<void(std::exception_ptr)> handler);

    /// How long an idle worker, or `wait_idle()`, may spin before it sleeps: 1 ms by default. They spin only
    /// if the last two submissions were less than this apart. 0 or less means never.
    void spin_budget_ns(std::int64_t nanoseconds) noexcept;
    [[nodiscard]] std::int64_t spin_budget_ns() const noexcept;

private:
    class impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice::threadpool
