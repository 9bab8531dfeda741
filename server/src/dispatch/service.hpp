#pragma once

#include <sluice/async/logger.hpp>
#include <sluice/metrics/metrics.hpp>

#include "dispatch/answer_sizes.hpp"
#include "dispatch/error_answers.hpp"
#include "dispatch/in_flight_table.hpp"
#include "dispatch/isolation.hpp"
#include "dispatch/light_workers.hpp"
#include "dispatch/loop_status.hpp"
#include "http/limits.hpp"
#include "http/memory_budget.hpp"
#include "http/routing/router.hpp"
#include "http/sampler.hpp"
#include "plumbing/disk_threads.hpp"
#include "transport/connection_limit.hpp"

namespace sluice::detail {

class exchange;

/// Sees each request at its start and at its end, on the request's I/O thread.
class request_tracer {
public:
    /// Before any middleware. It is not called for a job that came as bytes.
    virtual void on_begin(exchange& begun) = 0;
    /// Once all its work has ended.
    virtual void on_end(const exchange& ended) noexcept = 0;

protected:
    ~request_tracer() = default;
};

/// Sees the responses to requests that were slow, have failed or have waited for anything, on their I/O
/// threads.
class response_watcher {
public:
    static constexpr std::chrono::milliseconds slow{100};

    /// Before an attempt at that job runs. Its end is a response too.
    virtual void on_background_job(exchange& begun) noexcept = 0;
    virtual void on_response(exchange& answered, response& answer, async::time_point now) noexcept = 0;

protected:
    ~response_watcher() = default;
};

struct service;

/// Whoever has a `request_data` on which a handler runs.
class request_host : public request_owner {
public:
    [[nodiscard]] static const request_host& of(const request_context& context) noexcept {
        return static_cast<const request_host&>(*context.owner);
    }

    [[nodiscard]] virtual const request_data& hosted() const noexcept = 0;
    [[nodiscard]] virtual const service& served() const noexcept = 0;

protected:
    ~request_host() = default;
};

/// What an app serves. Only its counters and flags change once the app has started, and every thread reads
/// it.
struct service {
    router routes;
    limits bounds;
    async::logger log;
    mutable sluice::metrics metrics;
    error_answers errors{log};
    mutable memory_budget memory{};
    mutable answer_sizes answers{};
    mutable connection_limit connections{};
    mutable disk_threads disk{};
    mutable light_workers light_pools{};
    mutable process_totals processes{};
    mutable loop_statuses loops{};
    in_flight_table in_flight{};
    /// Null unless spans are exported.
    request_tracer* tracer = nullptr;
    /// Null without a dashboard.
    response_watcher* watcher = nullptr;
    sampler sampling{};
    /// Set from the request to stop, so also during `server.drain_delay_ms`.
    std::atomic<bool> is_stopping{false};
    /// Set from the end of `server.drain_grace_ms`.
    std::atomic<bool> is_aborting{false};
    std::atomic<std::size_t> reloads{0};
    /// Whether the metrics are worth waking an idle thread for.
    std::atomic<bool> metrics_are_read{false};
};

}  // namespace sluice::detail
