#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <boost/describe/class.hpp>

namespace sluice {

/// What the dashboard shows: see `app::snapshot`. Rates are for each second, and means and percentiles are
/// over the last `window_s`. It can be sent as JSON.
struct snapshot {
    /// Something that makes the service slow, or makes it fail, in plain words.
    struct finding {
        std::string problem;
        std::string cure;
        /// A name for programs, such as "overload". docs/dashboard.md lists them.
        std::string kind{};
        /// The executor, upstream or route that it is about. Empty if it is about the whole process.
        std::string subject{};
        /// The settings or the code of the cure, if those can be shown.
        std::string change{};
        /// Where the manual says more, as in "overload.md#deadlines".
        std::string manual{};
    };

    /// An executor over one span of time.
    struct executor_rates {
        /// Jobs that were asked for, that were done in time, and that were refused.
        double load = 0;
        double goodput = 0;
        double refused = 0;
        /// How many such jobs the workers could do. Zero until one has run.
        double capacity = 0;
        double wait_ms = 0;
        double run_ms = 0;
        /// At the end of the span.
        std::size_t waiting = 0;
    };

    struct running_job {
        std::string what;
        double ms = 0;
    };

    struct client_share {
        std::string client;
        /// Of the workers' recent time, from 0 to 1.
        double share = 0;
        /// The part of its recent requests that was refused.
        double refused = 0;
        /// Of the work that was recently asked for, whether it was done or not.
        double load = 0;
    };

    struct route_share {
        std::string route;
        /// Of the work that was recently asked for.
        double load = 0;
    };

    struct executor_view {
        std::string name;
        std::string backend;
        /// Whether they are behind a remote backend, such as `redis`.
        bool has_worker_processes = false;
        std::size_t workers = 0;
        executor_rates rates{};
        /// Two seconds each, for five minutes, the oldest first.
        std::vector<executor_rates> history{};
        /// Rates, by the outcomes of `sluice_executor_jobs_total`.
        std::map<std::string, double> refusals{};
        std::optional<double> batch_size{};
        /// One for each busy worker, up to 64.
        std::vector<running_job> running{};
        /// In both, the greatest load comes first.
        std::vector<client_share> clients{};
        std::vector<route_share> routes{};
    };

    /// A route, or an upstream.
    struct traffic {
        std::string name;
        double rate = 0;
        /// All failures, with refusals, and with hang-ups unless those are changes of mind.
        double errors = 0;
        /// A route's are of the requests that have not failed. Zero if there is none.
        double p50_ms = 0;
        double p99_ms = 0;
        double refused = 0;
        double hang_ups = 0;
    };

    struct jobs_view {
        double queued = 0;
        double running = 0;
        double stored = 0;
        /// Rates, by the state in which jobs have ended.
        std::map<std::string, double> finished{};
    };

    /// A cached route. The first four numbers are rates of requests.
    struct cache_view {
        std::string route;
        double hits = 0;
        double misses = 0;
        double shared = 0;
        double stale = 0;
        /// How many more workers the hits and the shared runs would have kept busy.
        double workers_saved = 0;
    };

    struct resource {
        std::string name;
        /// "bytes", "cpus", or empty for a count.
        std::string unit;
        double used = 0;
        std::optional<double> limit{};
        /// The setting that gives the limit. Empty if the machine or the container does.
        std::string setting{};
    };

    struct time_part {
        std::string name;
        double ms = 0;
    };

    struct notable_request {
        double seconds_ago = 0;
        /// With the route's pattern, as a path or a query may be secret.
        std::string route;
        std::string client;
        /// Empty without the middleware that makes them.
        std::string request_id;
        std::string trace_id;
        int status = 0;
        double ms = 0;
        std::vector<time_part> parts{};
        /// Why it was refused. Otherwise empty.
        std::string refusal{};
    };

    double uptime_s = 0;
    double window_s = 0;
    std::vector<finding> findings{};
    std::vector<executor_view> executors{};
    /// The hundred busiest.
    std::vector<traffic> routes{};
    std::vector<traffic> upstreams{};
    std::optional<jobs_view> jobs{};
    double io_lag_p99_ms = 0;
    /// The share of the time for which the kernel has stopped the process for its CPU limit.
    double throttled = 0;
    std::vector<resource> resources{};
    /// Samples of the latest, the newest first.
    std::vector<notable_request> slow_requests{};
    std::vector<notable_request> refused_requests{};
    /// As TOML, without secrets and without the values of the application's own keys.
    std::string settings{};
    std::vector<cache_view> caches{};
    /// A sample of those that have failed in another way than a refusal.
    std::vector<notable_request> failed_requests{};
    /// Rates of new connections, and of those that the server has ended, by the causes of
    /// `sluice_connections_closed_total`.
    double new_connections = 0;
    std::map<std::string, double> closed_connections{};
};

BOOST_DESCRIBE_STRUCT(snapshot::finding, (), (problem, cure, kind, subject, change, manual))
BOOST_DESCRIBE_STRUCT(snapshot::executor_rates, (),
                      (load, goodput, refused, capacity, wait_ms, run_ms, waiting))
BOOST_DESCRIBE_STRUCT(snapshot::running_job, (), (what, ms))
BOOST_DESCRIBE_STRUCT(snapshot::client_share, (), (client, share, refused, load))
BOOST_DESCRIBE_STRUCT(snapshot::route_share, (), (route, load))
BOOST_DESCRIBE_STRUCT(snapshot::executor_view, (),
                      (name, backend, has_worker_processes, workers, rates, history, refusals, batch_size,
                       running, clients, routes))
BOOST_DESCRIBE_STRUCT(snapshot::traffic, (), (name, rate, errors, p50_ms, p99_ms, refused, hang_ups))
BOOST_DESCRIBE_STRUCT(snapshot::jobs_view, (), (queued, running, stored, finished))
BOOST_DESCRIBE_STRUCT(snapshot::cache_view, (), (route, hits, misses, shared, stale, workers_saved))
BOOST_DESCRIBE_STRUCT(snapshot::resource, (), (name, unit, used, limit, setting))
BOOST_DESCRIBE_STRUCT(snapshot::time_part, (), (name, ms))
BOOST_DESCRIBE_STRUCT(snapshot::notable_request, (),
                      (seconds_ago, route, client, request_id, trace_id, status, ms, parts, refusal))
BOOST_DESCRIBE_STRUCT(snapshot, (),
                      (uptime_s, window_s, findings, executors, routes, upstreams, jobs, io_lag_p99_ms,
                       throttled, resources, slow_requests, refused_requests, settings, caches,
                       failed_requests, new_connections, closed_connections))

}  // namespace sluice
