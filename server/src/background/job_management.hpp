#pragma once

#include <string>

#include <sluice/server/job_list.hpp>

#include "background/store_thread.hpp"

namespace sluice::detail::jobs {

BOOST_DEFINE_ENUM_CLASS(job_verb, list, find, retry, remove)

/// What code asks of the store. It can travel from a worker process as JSON.
struct job_command {
    job_verb verb{};
    /// An id, or a job's path.
    std::string job{};
    job_filter filter{};
};
BOOST_DESCRIBE_STRUCT(job_command, (), (verb, job, filter))

/// For an order about one job, the page has that job if it was carried out.
task<job_page> execute(store_thread& store, job_command order);

/// Gives the job as it then is, or nothing if it cannot be queued again.
task<std::optional<job_status>> retry_failed(store_thread& store, job_status job);

}  // namespace sluice::detail::jobs
