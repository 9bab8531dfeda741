#pragma once

#include <cstddef>
#include <exception>
#include <future>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <sluice/threadpool/detail/fulfil.hpp>
#include <sluice/threadpool/sharded_scheduler.hpp>

namespace sluice::threadpool {

/// What the future of a refused task holds.
struct task_rejected : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct sharded_pool_config {
    /// 0 means one for each usable CPU.
    std::size_t thread_count = 0;
    /// For each worker; 0 means no limit.
    std::size_t max_queue_size = 0;
    /// Whether the tasks still queued at shutdown are run, rather than destroyed.
    bool drain_on_shutdown = true;
};

/// A started `sharded_scheduler` with the default policies, and futures.
/// Every member but the destructor is safe from any thread, except that a worker must not shut down or
/// destroy its own pool. What a task borrows must live until it has run or been destroyed.
class sharded_pool {
public:
    explicit sharded_pool(std::size_t threads = 0);
    explicit sharded_pool(sharded_pool_config config);

    /// The future holds `task_rejected` if `f` is refused, and a broken promise if shutdown drops it.
    template <class F>
    std::future<std::invoke_result_t<std::decay_t<F>&>> submit(F&& f, task_options options = {}) {
        using promise_type = std::promise<std::invoke_result_t<std::decay_t<F>&>>;
        promise_type promise;
        auto future = promise.get_future();
        auto task = [promise = std::move(promise), f = std::forward<F>(f)]() mutable {
            if (const auto error = detail::fulfil(promise, f)) {
                std::rethrow_exception(error);  // for the worker to count
            }
        };
        if (post(std::move(task), options)) {
            return future;
        }
        promise_type refused;
        refused.set_exception(rejection());
        return refused.get_future();
    }

    /// Whether `f` was queued. An exception from it is counted and dropped.
    template <class F>
    bool post(F&& f, task_options options = {}) {
        return scheduler_.submit(std::forward<F>(f), options);
    }

    /// Blocks until no task is queued or running. Throws `std::logic_error` on one of this pool's workers.
    void wait_idle() { scheduler_.wait_idle(); }
    /// Stops and joins, as the destructor does. May be repeated.
    void shutdown() noexcept;

    [[nodiscard]] bool running() const noexcept { return scheduler_.running(); }
    [[nodiscard]] std::size_t thread_count() const noexcept { return scheduler_.worker_count(); }
    [[nodiscard]] sharded_metrics metrics() const { return scheduler_.metrics(); }

private:
    std::exception_ptr rejection() const;

    sharded_scheduler scheduler_;
};

}  // namespace sluice::threadpool
