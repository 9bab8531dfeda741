#pragma once

#include <condition_variable>
#include <mutex>

#include <sluice/async/clock.hpp>
#include <sluice/async/scheduler.hpp>
#include <sluice/executor/detail/executor_set.hpp>

namespace sluice::detail {

struct trial_subject {
    const backend_registry* registry;
    std::string name;
    options settings;
    async::duration patience;
};

/// An executor on the backend that is being checked. No wait in it outlasts the patience; one that would
/// throws `timed_out`.
class trial {
public:
    trial(const trial_subject& subject, std::size_t threads);
    ~trial() { executors_.stop(); }

    [[nodiscard]] const backend& engine() const noexcept { return *engine_; }

    /// Runs the task on a context of its own, on this thread. Safe from any thread.
    void complete(task<> work) const;
    task<> job(async::unique_function<void()> body, priority level = priority::normal);

    /// A job that holds its worker until `release`.
    task<> held_job();
    /// Blocks until that many are held.
    void wait_for_held(std::size_t count);
    void release();

private:
    template <class Condition>
    void wait_until(std::unique_lock<std::mutex>& lock, Condition condition);

    async::duration patience_;
    metrics metrics_;
    async::scheduler unused_main_;
    executor_set executors_{{}, metrics_, unused_main_, [] {}};
    executor* executor_ = nullptr;
    const backend* engine_ = nullptr;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t held_ = 0;
    bool released_ = false;
};

}  // namespace sluice::detail
