#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/executor.hpp>

#include "claim.hpp"
#include "executor_state.hpp"

namespace sluice::detail {

void job::submit(executor& target, const job_terms& terms) {
    ticket work{std::make_shared<claim>(*this, terms)};
    executor_ = &target;
    backend_ = target.state_->current.get();
    try {
        backend_->engine->submit(std::move(work));
    } catch (...) {  // The ticket has shed the job.
        target.state_->log.error("the backend of executor '" + target.name() +
                                 "' did not take a job: " + async::describe(std::current_exception()));
    }
}

std::string_view job::backend_name() const noexcept {
    return backend_->name;
}

void job::end(job_end how) noexcept {
    end_ = how;
    home_->get_scheduler().enqueue(homecoming_);
}

void job::come_home() {
    on_end(end_);
}

}  // namespace sluice::detail
