#pragma once

#include <mutex>
#include <optional>

#include <sluice/threadpool/priority_pool.hpp>
#include <sluice/threadpool/this_thread.hpp>

namespace sluice::detail {

/// Threads for an application's functions that a loop must not wait for. They start with their first task.
/// Safe from any thread but their own.
class side_threads {
public:
    side_threads(const char* name, std::size_t count) noexcept : name_{name}, count_{count} {}

    /// It does nothing once they are closed.
    void post(async::unique_function<void()> work) {
        const std::scoped_lock lock{mutex_};
        if (!is_closed_ && !pool_) {
            pool_.emplace(threadpool::priority_pool_options{
                .threads = count_, .pin_workers = false, .on_worker_start = [name = name_](std::size_t) {
                    threadpool::this_thread::set_name(name);
                }});
        }
        if (!is_closed_) {
            pool_->post(0, std::move(work));
        }
    }

    /// Waits for the tasks.
    void close() noexcept {
        if (const std::scoped_lock lock{mutex_}; is_closed_.exchange(true)) {
            return;
        }
        pool_.reset();
    }

    [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }

private:
    const char* name_;
    std::size_t count_;
    std::mutex mutex_;
    std::atomic<bool> is_closed_{false};
    std::optional<threadpool::priority_pool> pool_;
};

}  // namespace sluice::detail
