#pragma once

#include <string_view>

namespace sluice::detail::jobs {

/// Every operation of the Redis store, so that each is atomic and the only clock is Redis's. Its arguments
/// are the operation, the base of the keys, the lease in milliseconds, the format version, this process's
/// name, and then the operation's own. Each gives a list.
///
/// Behind the base, the keys are these:
///
///     version            the format version
///     job:ID             a hash: one job. Its `bytes` are the request until it ends, and then the response
///     key:KEY            the id of the job that has that idempotency key
///     queue:LEVEL:ROUTE  a sorted set of the waiting ids, by turn
///     turns:LEVEL:ROUTE  a hash: each client's last turn
///     waiting            a set of the routes that may have a queue
///     paused             a sorted set of the ids that wait for another attempt, by when it is due
///     running:PROCESS    a set of ids
///     ended              a sorted set of ids, by when they ended
///     processes          a sorted set, by when each will be taken for dead
///     routes             the same for the routes that some process has
///     totals             a hash of `queued`, `stored` and `bytes`
extern const std::string_view redis_store_script;

}  // namespace sluice::detail::jobs
