#pragma once

#include <cstddef>
#include <string_view>

namespace sluice::detail::redis {

/// What Redis tells a front process about a job: this letter, the job's number, and any more.
enum class job_event : char {
    started = 'S',
    answered = 'A',
    expired = 'E',
    waits_too_long = 'W',  ///< Only for a job that was submitted with a `max_wait`.
    unavailable = 'U',
    lost = 'L',
};

/// A job's number is padded to this many hexadecimal digits, as Redis sorts equal scores by their text.
inline constexpr std::size_t job_number_digits = 12;

/// Bounds the time for which one call holds Redis, and what Lua must unpack at once.
inline constexpr std::size_t max_jobs_in_a_call = 256;

/// Every change to an executor's queue, so that each is atomic and the only clock is Redis's. One call deals
/// with many jobs. Fronts and workers both hold a lease.
///
/// A job's id is its front's name and its number. A ticket, `RUN:ID`, stands for one run of it. Beside those
/// of the prelude, where `running:PROCESS` holds tickets, the keys are these:
///
///     jobs:FRONT   a hash: each job's description under NUMBER, and its request under NUMBER+
///     inbox:FRONT  a list of events
///     order:LEVEL  a sorted set of the waiting ids, by virtual start time
///     flows:LEVEL  a sorted set of flows, by the virtual time at which their last job ends
///     shares       each level's clock, credit and totals
///     orphans      a list of the tickets whose worker was lost
///     workers      a hash: each worker's threads, and how many jobs it holds
///     bell         a list that idle workers block on
extern const std::string_view queue_script;

}  // namespace sluice::detail::redis
