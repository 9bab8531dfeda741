#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include <sluice/executor/worker_local.hpp>

namespace sluice::detail {

/// One kind of object that each worker has.
struct worker_state {
    std::string executor;
    state_factory make;
    /// Set once the executor is gone.
    std::atomic<bool> is_retired{false};
};

/// Marks a thread as running a job, for as long as it lives.
class job_scope {
public:
    job_scope() noexcept { ++depth; }
    ~job_scope() { --depth; }
    job_scope(const job_scope&) = delete;
    job_scope& operator=(const job_scope&) = delete;

    static inline constinit thread_local int depth = 0;
};

/// The kinds of state of one executor. Safe from any thread.
class worker_states {
public:
    worker_states() = default;
    /// Destroys the calling thread's objects. Any other thread destroys its own when it ends.
    ~worker_states();
    worker_states(const worker_states&) = delete;
    worker_states& operator=(const worker_states&) = delete;

    [[nodiscard]] std::shared_ptr<worker_state> add(const std::string& executor, state_factory make);
    [[nodiscard]] bool is_empty() const;
    /// Throws what a factory throws.
    void make_for_this_thread() const;

private:
    mutable std::mutex mutex_;
    std::vector<std::shared_ptr<worker_state>> kinds_;
};

/// Lets whoever starts a backend wait until its workers have their state. Safe from any thread.
class warm_up {
public:
    /// `failure` is null for a worker that is ready.
    void arrive(const std::exception_ptr& failure) noexcept;
    /// Waits for all of them, and then throws the first failure.
    void wait_for(std::size_t workers);

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t arrived_ = 0;
    std::exception_ptr failure_;
};

}  // namespace sluice::detail
