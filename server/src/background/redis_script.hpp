#pragma once

#include <string_view>

namespace sluice::detail::jobs {

/// Every operation of the Redis store, so that each is atomic and the only clock is Redis's. It runs behind
/// the prelude of `redis::open_session`. Its arguments are the format version, the process's epoch, and then
/// the operation's own. Each gives a list.
///
/// Behind the base, the keys are these:
///
///     version            the format version
///     job:ID             a hash: one job. Its `bytes` are the request until it ends, and then the response.
///                        After a failure they are both, and the request has `request_size`
///     key:KEY            the id of the job that has that idempotency key
///     queue:LEVEL:ROUTE  a sorted set of the waiting ids, by rank
///     turns:LEVEL:ROUTE  a hash: each client's last rank
///     own:CLIENT:LEVEL:ROUTE  that client's part of the queue
///     waiting            a set of the routes that may have a queue
///     paused             a sorted set of the delayed ids, by when they are due
///     running:PROCESS    a set of ids
///     ended              a sorted set of ids, by when they ended
///     unreported         a sorted set of the ids whose hook has yet to return, by when it is next called
///     list:OWNER         a sorted set of ids, by serial number. The owner `*` has all
///     schedules          a hash: the time of each schedule's last run
///     processes          a sorted set, by when each will be taken for dead
///     routes             the same for the routes that some process has
///     totals             a hash of `queued`, `stored` and `bytes`, and of the script's own counters
///     sizes              a hash: each job's bytes and client, which outlast a hash that someone deletes
///     usage              a hash: each client's bytes
///     changes            a sorted set of ids, by the serial number of their latest change
///     fence:PROCESS      the least epoch of a call that may still run
///     gone:ID            there for a short time if a job was deleted so soon that it may still be in doubt
extern const std::string_view redis_store_script;

}  // namespace sluice::detail::jobs
