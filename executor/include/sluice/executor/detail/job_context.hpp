#pragma once

#include <stop_token>

#include <sluice/async/detail/promise.hpp>
#include <sluice/async/logger.hpp>
#include <sluice/executor/detail/job.hpp>

namespace sluice::detail {

/// What the steps that a task awaits take from whoever that task works for.
struct job_context : async::detail::task_context {
    job_terms terms;
    /// Set once work on executors is no longer wanted, though the task itself may go on.
    std::stop_token abandoned;
    /// The executor whose worker the task is holding, if any.
    const executor* holds_worker_of = nullptr;
    /// What the log records of the task and of its steps begin with.
    const std::string* log_tag = nullptr;

    void resume(std::coroutine_handle<> task) override {
        const async::detail::log_tag_scope tagged{log_tag};
        task.resume();
    }

    /// A step has passed its deadline, and has been asked to stop. Called on the step's home.
    virtual void on_step_overrun() = 0;
    /// The same for a step that is stopped because of `abandoned`.
    virtual void on_step_abandoned() = 0;

protected:
    ~job_context() = default;
};

}  // namespace sluice::detail
