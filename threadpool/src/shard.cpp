#include "shard.hpp"

#include <utility>

#include "pause.hpp"

namespace sluice::threadpool::detail {

bool run_quietly(const async::unique_function<void()>& task) noexcept {
    try {
        task();
        return true;
    } catch (...) {
        return false;
    }
}

void shard::start(const worker_setup& setup, std::size_t index) {
    const std::scoped_lock lock{mutex_};
    thread_ = start_worker(setup, index, [this] { work(); });
    live_ = true;
}

void shard::wake() noexcept {
    const std::scoped_lock lock{mutex_};
    sleeper_.wake_all();
}

void shard::join() noexcept {
    if (thread_.joinable()) {
        thread_.join();
    }
}

bool shard::try_push(async::unique_function<void()>& task, task_priority priority) {
    std::unique_lock lock{mutex_, std::defer_lock};
    lock_soon(lock);
    // Read the phase under the lock, so that no task is queued after the worker has exited.
    if (phase_ != phase::running || (limit_ != 0 && queue_.size() >= limit_)) {
        return false;
    }
    queue_.push(static_cast<int>(priority), std::move(task));
    ++accepted_;
    publish_load();
    sleeper_.unlock_and_wake(lock, queue_.size());
    return true;
}

void shard::set_limit(std::size_t limit) {
    const std::scoped_lock lock{mutex_};
    limit_ = limit;
}

std::uint64_t shard::wait_idle() {
    std::unique_lock lock{mutex_};
    became_idle_.wait(lock, [this] { return load() == 0; });
    return accepted_;
}

void shard::add_to(sharded_metrics& total) const {
    const std::scoped_lock lock{mutex_};
    ++total.worker_count;
    total.pending_tasks += queue_.size();
    if (busy_) {
        ++total.active_tasks;
        ++total.busy_workers;
    } else if (live_) {
        ++total.idle_workers;
    }
    total.submitted_tasks += accepted_;
    total.completed_tasks += completed_;
    total.failed_tasks += failed_;
}

void shard::work() {
    std::unique_lock lock{mutex_};
    while (!finished()) {
        if (queue_.empty()) {
            sleeper_.sleep(lock);
        } else {
            run_next(lock);
        }
    }
    const auto dropped = std::exchange(queue_, {});
    live_ = false;
    publish_load();
    lock.unlock();  // the destructors of the dropped tasks may use the scheduler
}

bool shard::finished() const noexcept {
    return phase_ == phase::stopped && (queue_.empty() || !drain_on_stop_);
}

void shard::run_next(std::unique_lock<std::mutex>& lock) {
    auto task = queue_.pop();
    busy_ = true;
    publish_load();
    lock.unlock();
    const bool succeeded = run_quietly(task);
    task = nullptr;  // its destructor may use the scheduler
    lock_soon(lock);
    ++(succeeded ? completed_ : failed_);
    busy_ = false;
    publish_load();
}

void shard::publish_load() noexcept {
    const std::size_t tasks = queue_.size() + (busy_ ? 1 : 0);
    queued_.store(queue_.size(), std::memory_order_relaxed);
    load_.store(tasks, std::memory_order_relaxed);
    if (tasks == 0) {
        became_idle_.notify_all();
    }
}

}  // namespace sluice::threadpool::detail
