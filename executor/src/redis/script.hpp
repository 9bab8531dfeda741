#pragma once

#include <string>

namespace sluice::detail::redis {

/// What Redis tells a front process about a job: this letter, the job's number, a space, and any more.
enum class job_event : char {
    started = 'S',
    answered = 'A',
    expired = 'E',
    waits_too_long = 'W',  ///< Only for a job that was submitted with a `max_wait`.
    unavailable = 'U',
    lost = 'L',
};

/// Every change to a queue, so that each is atomic and the only clock is Redis's. Its arguments are the
/// operation, the base of the keys, the lease in milliseconds, and then the operation's own.
///
/// Behind the base, the keys are these. Each expires a lease after its last use. Processes of release 1.0
/// know only the first five, and share them with later ones.
///
///     queue:LEVEL        a stream of job keys, with the consumer group `workers`
///     front:NAME         a list of events for one front process
///     front:NAME:NUMBER  a hash: one job. Without it, the job is cancelled
///     workers            a sorted set of "THREADS NAME", by when each will be taken for dead
///     bell               a list that idle workers block on
///     running            a stream like a queue, for the jobs that were taken out of order
///     order:LEVEL        a sorted set of the queue's waiting entries, by virtual start time
///     flows:LEVEL        a sorted set of flows, by the virtual time at which their last job ends
///     shares             a hash: the mean cost, and each level's clock, credit and last indexed entry
///
/// A full Redis refuses a script whose first write takes memory. Only `submit` begins with such a one.
[[nodiscard]] std::string script();

}  // namespace sluice::detail::redis
