#pragma once

#include <string>

#include <sluice/async/detail/deliver.hpp>
#include <sluice/executor/detail/blocking.hpp>
#include <sluice/server/background.hpp>

#include "background/job_store.hpp"
#include "dispatch/service.hpp"

namespace sluice::detail::jobs {

/// Attached to a submission that comes from code.
struct submit_options {
    timestamp not_before;
    scheduled_run run;
};

/// Null unless a background route matches.
[[nodiscard]] const route* route_of_job(const service& served, const job_request& asked);

/// Submits a job as its route would, but without middleware, and blocks until it is stored. Gives its path.
/// For a scheduled run that another process has stored, that is empty.
[[nodiscard]] std::string submit_directly(const service& served, const job_request& asked,
                                          const scheduled_run& run);

/// Blocks the thread, which may have an event loop of its own.
template <class T>
T wait_for_result(task<T> work) {
    async::detail::outcome_of<T> outcome;
    run_on_this_thread(async::detail::deliver(std::move(work), outcome), {}, nullptr);
    return outcome.take();
}

}  // namespace sluice::detail::jobs
