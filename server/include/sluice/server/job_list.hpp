#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>

// What code sees of background jobs. These are plain values, and can be sent as JSON.

namespace sluice {

BOOST_DEFINE_ENUM_CLASS(background_job_state, queued, running, succeeded, failed, cancelled)

/// What a job's owner sees of it.
struct background_job {
    using time = std::chrono::sys_time<std::chrono::milliseconds>;

    std::string id;
    background_job_state state{};
    double progress = 0;
    int attempts = 0;
    time created_at;
    std::optional<time> started_at;
    std::optional<time> ended_at;
    /// Why it has failed, or why its last attempt has.
    std::optional<std::string> error;
    /// As in "POST /reindex".
    std::string route;
    /// Set while it waits for its time, or for its next attempt.
    std::optional<time> due_at;
};

struct job_info : background_job {
    /// The name of its `principal`. Empty if it has none.
    std::string owner;
    /// From `background_options::note`.
    std::string note;
};

/// What is left out matches any job.
struct job_filter {
    std::optional<std::string> owner{};
    std::optional<background_job_state> state{};
    /// A route's pattern, with or without its method.
    std::string route{};
    /// From 1 to 1000.
    std::size_t limit = 50;
    /// The `next` of the page before.
    std::string page{};
};

struct job_page {
    /// The newest first. A rare state or route can give a short page that is not the last.
    std::vector<job_info> jobs;
    /// Empty after the last page.
    std::string next;
};

BOOST_DESCRIBE_STRUCT(background_job, (),
                      (id, state, progress, attempts, created_at, started_at, ended_at, error, route, due_at))
BOOST_DESCRIBE_STRUCT(job_info, (background_job), (owner, note))
BOOST_DESCRIBE_STRUCT(job_filter, (), (owner, state, route, limit, page))
BOOST_DESCRIBE_STRUCT(job_page, (), (jobs, next))

}  // namespace sluice
