#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/host_pool.hpp>

#include "cpu_topology.hpp"
#include "exception_handler.hpp"
#include "parking_lot.hpp"
#include "spin_policy.hpp"
#include "two_lock_queue.hpp"
#include "worker_thread.hpp"

namespace sluice::threadpool {

class host_pool::impl {
public:
    explicit impl(host_pool_options options)
        : workers_(options.workers == 0 ? default_worker_count() : options.workers),
          setup_{.name_prefix = "sluice-hp",
                 .full_speed = options.fast_threads,
                 .on_start = std::move(options.on_worker_start),
                 .log = std::move(options.log)},
          parked_{workers_.size()} {}

    void start() {
        try {
            for (std::size_t index = 0; index < workers_.size(); ++index) {
                workers_[index].thread = detail::start_worker(setup_, index, [this, index] { work(index); });
            }
        } catch (...) {
            shut_down();
            throw;
        }
    }

    void shut_down() noexcept {
        stopping_ = true;
        // Close all queues before clearing any, as a task's destructor may submit another task.
        for_each_queue([](auto& queue) { queue.close(); });
        // Before the join, as a running task may be waiting for a promise that a queued one holds.
        for_each_queue([](auto& queue) { queue.clear(); });
        waker{parked_}.pick_up_to(workers_.size());
        for (worker& each : workers_) {
            if (each.thread.joinable()) {
                each.thread.join();
            }
        }
    }

    std::size_t worker_count() const noexcept { return workers_.size(); }
    detail::spin_policy& spinning() noexcept { return spinning_; }
    detail::exception_handler& handler() noexcept { return handler_; }

    void submit(std::span<task_type> tasks, task_type&& then, then_on where) {
        spinning_.note_submission();
        if (!then) {
            share(tasks, nullptr);
        } else if (!tasks.empty()) {
            share(tasks, std::make_shared<continuation>(std::move(then), where, tasks.size()));
        } else if (where == then_on::pool) {
            share({&then, 1}, nullptr);
        } else {
            post(std::move(then));
        }
    }

    void submit_to(std::size_t index, task_type&& task) {
        if (index >= workers_.size()) {
            throw std::out_of_range{
                fmt::format("there is no worker {}; the last is {}", index, workers_.size() - 1)};
        }
        spinning_.note_submission();
        waker sleeper{parked_};  // declared first, so it wakes after the lock is released
        task_queue::writer queue{workers_[index].own};
        queue.add(std::move(task));
        queue.publish();
        sleeper.pick(index);
    }

    void wait_idle() {
        detail::forbid_waiting_on_worker(setup_);
        const auto is_idle = [this] { return idle(); };
        if (is_idle() || spinning_.spin_until(is_idle)) {
            return;
        }
        std::unique_lock lock{idle_mutex_};
        ++idle_waiters_;
        became_idle_.wait(lock, is_idle);
        --idle_waiters_;
    }

    void post(task_type&& task) { posted_.push(std::move(task)); }

    std::size_t run_posted() {
        std::size_t count = 0;
        while (const auto task = posted_.pop()) {
            ++count;
            try {
                (*task)();
            } catch (const std::exception&) {
                handler_.report_current();
            }
        }
        return count;
    }

private:
    struct continuation {
        continuation(task_type&& then, then_on place, std::size_t tasks) noexcept
            : call{std::move(then)}, where{place}, unfinished{tasks} {}

        task_type call;
        then_on where;
        /// Never reaches 0 if one of the tasks is dropped.
        std::atomic<std::size_t> unfinished;
    };

    struct shared_task {
        shared_task(task_type&& task, std::shared_ptr<continuation> next) noexcept
            : call{std::move(task)}, then{std::move(next)} {}

        task_type call;
        std::shared_ptr<continuation> then;
    };

    using task_queue = detail::two_lock_queue<task_type>;
    using shared_queue = detail::two_lock_queue<shared_task>;
    using waker = detail::parking_lot::waker;

    struct worker {
        task_queue own;
        /// Counted apart from the submissions, so that a task writes to no counter that all threads share.
        alignas(detail::cache_line_size) std::atomic<std::uint64_t> finished = 0;
        std::thread thread;
    };

    void for_each_queue(auto action) {
        action(shared_);
        for (worker& each : workers_) {
            action(each.own);
        }
        action(posted_);
    }

    void share(std::span<task_type> tasks, const std::shared_ptr<continuation>& then) {
        waker sleepers{parked_};  // declared first, so it wakes after the lock is released
        shared_queue::writer queue{shared_};
        const auto hand_over = [&] {
            queue.publish();
            sleepers.pick_up_to(tasks.size());
        };
        try {
            for (task_type& task : tasks) {
                queue.add(std::move(task), then);
            }
        } catch (...) {
            hand_over();
            throw;
        }
        hand_over();
    }

    void work(std::size_t index) noexcept {
        worker& self = workers_[index];
        // Alternate between the queues, so that neither starves the other. The shared queue is first, as a
        // submitter that woke this worker relies on it and wakes no other.
        const auto made_progress = [&] {
            const bool ran_shared = run_shared_task(self);
            return run_own_task(self) || ran_shared || stopping_;
        };
        while (!stopping_) {
            if (made_progress()) {
                continue;
            }
            tell_waiters_if_idle();
            if (!spinning_.spin_until(made_progress)) {
                parked_.sleep_unless(index,
                                     [&] { return !shared_.empty() || !self.own.empty() || stopping_; });
            }
        }
    }

    bool run_shared_task(worker& self) noexcept {
        std::optional<shared_task> task = shared_.pop();
        if (!task || stopping_) {
            return false;
        }
        run_and_destroy(task->call);
        if (task->then && --task->then->unfinished == 0) {
            follow_up(std::move(task->then->call), task->then->where);
        }
        task.reset();
        ++self.finished;
        return true;
    }

    bool run_own_task(worker& self) noexcept {
        std::optional<task_type> task = self.own.pop();
        if (!task || stopping_) {
            return false;
        }
        run_and_destroy(*task);
        ++self.finished;
        return true;
    }

    void follow_up(task_type then, then_on where) noexcept {
        if (where == then_on::pool) {
            run_and_destroy(then);
            return;
        }
        try {
            post(std::move(then));
        } catch (...) {
            handler_.report_current();
        }
    }

    void run_and_destroy(task_type& task) noexcept {
        try {
            task();
        } catch (...) {
            handler_.report_current();
        }
        task = nullptr;
    }

    /// A match means the pool was idle at some instant: both totals only grow, and `finished` is read first.
    bool idle() const noexcept {
        std::uint64_t finished = 0;
        for (const worker& each : workers_) {
            finished += each.finished;
        }
        std::uint64_t submitted = shared_.pushed();
        for (const worker& each : workers_) {
            submitted += each.own.pushed();
        }
        return finished == submitted;
    }

    void tell_waiters_if_idle() noexcept {
        if (idle_waiters_ > 0 && idle()) {
            {
                const std::scoped_lock until_the_waiter_sleeps{idle_mutex_};
            }
            became_idle_.notify_all();
        }
    }

    std::vector<worker> workers_;
    const detail::worker_setup setup_;
    std::atomic<bool> stopping_ = false;
    detail::exception_handler handler_;

    std::atomic<std::size_t> idle_waiters_ = 0;
    std::mutex idle_mutex_;
    std::condition_variable became_idle_;

    detail::parking_lot parked_;
    detail::spin_policy spinning_;
    shared_queue shared_;
    task_queue posted_;
};

std::size_t host_pool::default_worker_count() noexcept {
    return std::max(usable_cpus().size() - 1, std::size_t{1});
}

std::size_t host_pool::performance_core_count() noexcept {
    return detail::count_performance_cores("/", usable_cpus());
}

host_pool::host_pool(std::size_t workers, thread_speed speed)
    : host_pool{host_pool_options{.workers = workers, .fast_threads = speed == fast_threads}} {}

host_pool::host_pool(host_pool_options options) : impl_{std::make_unique<impl>(std::move(options))} {
    impl_->start();
}

// Not done in ~impl, as running tasks may still use `impl_`.
host_pool::~host_pool() {
    impl_->shut_down();
}

std::size_t host_pool::worker_count() const noexcept {
    return impl_->worker_count();
}

void host_pool::submit(task_type task) {
    impl_->submit({&task, 1}, nullptr, then_on::pool);
}

void host_pool::submit(task_type task, task_type then, then_on where) {
    impl_->submit({&task, 1}, std::move(then), where);
}

void host_pool::submit_to(std::size_t worker, task_type task) {
    impl_->submit_to(worker, std::move(task));
}

void host_pool::submit_batch(std::vector<task_type> tasks, task_type then, then_on where) {
    impl_->submit(tasks, std::move(then), where);
}

void host_pool::wait_idle() {
    impl_->wait_idle();
}

void host_pool::post(task_type task) {
    impl_->post(std::move(task));
}

std::size_t host_pool::run_posted() {
    return impl_->run_posted();
}

void host_pool::on_exception(std::function<void(std::exception_ptr)> handler) {
    impl_->handler().replace(std::move(handler));
}

void host_pool::spin_budget_ns(std::int64_t nanoseconds) noexcept {
    impl_->spinning().set_budget(nanoseconds);
}

std::int64_t host_pool::spin_budget_ns() const noexcept {
    return impl_->spinning().budget();
}

}  // namespace sluice::threadpool
