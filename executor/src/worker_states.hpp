#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/executor/worker_local.hpp>

#include "own_objects.hpp"

namespace sluice::detail {

class worker_states;
class worker_processes;

/// One kind of object that each worker has.
struct worker_state {
    std::string executor;
    const worker_states* owner = nullptr;
    state_factory make;
    /// Set once the executor is gone.
    std::atomic<bool> is_retired{false};

    [[nodiscard]] std::shared_ptr<state_slot> add_slot();
    /// Replaces each thread's object in turn. Throws what the factory throws.
    void renew();

private:
    std::mutex mutex_;
    std::vector<std::weak_ptr<state_slot>> slots_;
};

/// Marks a thread as working for an executor, for as long as it lives.
class job_scope {
public:
    explicit job_scope(const worker_states& own) noexcept : outer_{std::exchange(innermost, &own)} {
        began_on_loop = outer_ ? began_on_loop : has_loop();
    }
    ~job_scope() {
        innermost = outer_;
        if (!outer_ && own_objects::of_this_thread) {
            own_objects::of_this_thread->on_job_end();
        }
    }
    job_scope(const job_scope&) = delete;
    job_scope& operator=(const job_scope&) = delete;

    static inline constinit thread_local const worker_states* innermost = nullptr;
    /// Whether the thread has an event loop that outlasts its job.
    [[nodiscard]] static bool is_on_loop() noexcept { return innermost ? began_on_loop : has_loop(); }

private:
    [[nodiscard]] static bool has_loop() noexcept;

    static inline constinit thread_local bool began_on_loop = false;
    const worker_states* outer_;
};

/// The kinds of state of one executor. Safe from any thread.
class worker_states {
public:
    explicit worker_states(std::string executor) : executor{std::move(executor)} {}
    /// Destroys the calling thread's objects. Any other thread destroys its own when it ends.
    ~worker_states();
    worker_states(const worker_states&) = delete;
    worker_states& operator=(const worker_states&) = delete;

    [[nodiscard]] std::shared_ptr<worker_state> add(state_factory make);
    [[nodiscard]] bool is_empty() const;
    /// Throws what a factory throws.
    void make_for_this_thread() const;
    /// With null, it renews every kind.
    void renew(const worker_state* only) const;

    /// What `worker_local::renew` does. It is set before the app starts.
    std::function<void(const worker_state*)> on_renewal;

    const std::string executor;
    /// Those of the executor that runs this one's jobs when no worker process can.
    std::atomic<const worker_states*> fallback{nullptr};

private:
    [[nodiscard]] std::vector<std::shared_ptr<worker_state>> kinds() const;

    mutable async::detail::checked_mutex mutex_;
    std::vector<std::shared_ptr<worker_state>> kinds_;
};

/// Lets whoever starts a backend wait until its workers have their state. Safe from any thread.
class warm_up {
public:
    /// `failure` is null for a worker that is ready.
    void arrive(const std::exception_ptr& failure) noexcept;
    /// Waits for all of them, and then throws the first failure.
    void wait_for(std::size_t workers);

    /// If set, these have the state, and the workers only wait for them.
    worker_processes* processes = nullptr;

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t arrived_ = 0;
    std::exception_ptr failure_;
};

}  // namespace sluice::detail
