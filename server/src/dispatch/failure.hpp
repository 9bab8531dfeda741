#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include <sluice/async/clock.hpp>

#include "dispatch/stop_rules.hpp"
#include "http/refusal.hpp"

namespace sluice::detail {

class exchange;

/// What the client has felt.
enum class failure_kind : std::uint8_t {
    refused,
    timed_out,
    hung_up,
    error,
    broken,  ///< A stream or a WebSocket has failed after its response began, or its client has left it
             ///< stalled.
};

/// Where the request has failed. For a timeout or a hang-up, that is where most of its time went.
enum class failure_cause : std::uint8_t {
    upload,
    queue,
    handler,
    call,
    worker_lost,
    // These only refuse.
    no_workers,
    in_flight,
    rate_limit,
    memory,
    open_files,
    connections,
    job_store,
};

// The values of the metric's labels.
inline constexpr auto failure_kind_names =
    std::to_array<std::string_view>({"refused", "timed_out", "hung_up", "error", "broken"});
inline constexpr auto failure_cause_names = std::to_array<std::string_view>(
    {"upload", "queue", "handler", "call", "worker_lost", "no_workers", "in_flight", "rate_limit", "memory",
     "open_files", "connections", "job_store"});
static_assert(failure_kind_names.size() == static_cast<std::size_t>(failure_kind::broken) + 1);
static_assert(failure_cause_names.size() == static_cast<std::size_t>(failure_cause::job_store) + 1);

struct failure {
    failure_kind kind;
    failure_cause cause;
    /// A call's upstream. Otherwise the executor, if one is involved.
    std::string source{};

    auto operator<=>(const failure&) const = default;
};

/// Whether the client has not got what it asked for, although its request may have been in order.
[[nodiscard]] constexpr bool is_failure(status code) noexcept {
    return code >= status::request_timeout &&
           (code >= client_closed_request || code == status::request_timeout ||
            code == status::too_many_requests);
}

/// For a request whose answer `is_failure`, on its I/O thread.
[[gnu::cold, gnu::noinline]] [[nodiscard]] failure blame_answer(const exchange& failed, status code,
                                                                refusal_reason reason, async::time_point now);
/// Where most of its time has gone so far.
[[gnu::cold, gnu::noinline]] [[nodiscard]] failure blame_longest_part(const exchange& failed,
                                                                      failure_kind kind,
                                                                      async::time_point now);
/// For one whose stream or WebSocket has failed.
[[gnu::cold, gnu::noinline]] [[nodiscard]] failure blame_stream(const exchange& failed);

}  // namespace sluice::detail
