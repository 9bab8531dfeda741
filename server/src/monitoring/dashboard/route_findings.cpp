#include <algorithm>

#include <fmt/format.h>

#include "monitoring/dashboard/findings.hpp"

namespace sluice::detail {

namespace {

struct route_fault {
    std::string_view kind;
    /// It follows "10% of the requests to GET /a". `{}` is the failure's source.
    std::string_view problem;
    std::string_view cure;
    std::string_view change;
    std::string_view manual;
};

route_fault fault_in_handler(const route_failures& failed) {
    switch (failed.what.kind) {
        case failure_kind::timed_out:
            return {"timeouts", "have passed their deadline in the handler or its middleware",
                    "The failed requests show where the time went. Make that quicker, or move the deadline: "
                    "it is the route's, the executor's deadline_ms, or one that the caller's header gives.",
                    "", "overload.md#deadlines"};
        case failure_kind::hung_up:
            return {"hang_ups", "were given up by their clients while the handler or its middleware ran",
                    "The failed requests show where the time went. Make that quicker, raise the clients' "
                    "timeout, or make the route a background job. If it is a long poll, give it `.endless = "
                    "true`.",
                    "", "overload.md#clients-that-hang-up"};
        case failure_kind::broken:
            return {"broken_streams", "have failed or stalled after their response began",
                    "The log has what the producer or the WebSocket's handler threw. To end a stream that "
                    "stalls, give the route a chunk_timeout.",
                    "", "bodies.md#streamed-responses"};
        case failure_kind::refused:
            return {"errors",
                    "were refused because the handler threw `overloaded`, or its steps were deadlocked",
                    "Each refusal's detail says which.", "", "executors.md#one-heavy-step"};
        default:
            if (failed.pattern.ends_with("/readyz")) {
                return {"not_ready",
                        "were told that the service is not ready, so a balancer sends it nothing",
                        "That answer names the check that has failed.", "", "monitoring.md#health-checks"};
            }
            return {
                "errors", "have got a status of 500 or more from the handler or its middleware",
                "The log has what was thrown. The failed requests have the status, and the ids to look for.",
                "", "handlers.md#errors"};
    }
}

route_fault fault_of(const route_failures& failed) {
    switch (failed.what.cause) {
        case failure_cause::upload:
            if (failed.what.kind == failure_kind::hung_up) {
                return {"slow_uploads", "were given up by their clients before they had arrived in full",
                        "The failed requests name the clients, and show how long they tried. Look at their "
                        "links and timeouts, and at any proxy's.",
                        "", "bodies.md#limits-and-temporary-files"};
            }
            return {
                "slow_uploads", "have timed out before they had arrived in full",
                "The failed requests name the clients. If they are real ones on poor links, wait longer for "
                "them.",
                failed.route.empty() ? "limits.header_timeout_ms = 30000" : "limits.body_timeout_ms = 120000",
                "bodies.md#limits-and-temporary-files"};
        case failure_cause::queue:
            return {"light_overload", "were more than the server could do",
                    "Make the route cheaper, or add CPUs. As a heavy route, it could have workers of its "
                    "own, also on other machines.",
                    R"({.executor = "default"}  // in the route's options)", "overload.md#every-queue"};
        case failure_cause::call:
            return {"upstream", "have failed after a call to the upstream '{}'",
                    "The log names the call. If the upstream has answered with a 4xx status, have the "
                    "handler deal with that.",
                    "", "upstreams.md#failures"};
        case failure_cause::in_flight:
            return {"in_flight", "were refused because the route had too many in flight",
                    "If what the handler uses has room, raise the route's max_in_flight, or else "
                    "limits.route_in_flight.",
                    "{.max_in_flight = 256}  // in the route's options", "overload.md#every-queue"};
        case failure_cause::rate_limit:
            return {"rate_limited", "have got 429 for asking too often",
                    "The refused requests name the clients. If one is a proxy, declare it, or all its "
                    "clients share one limit.",
                    R"(app.use(sluice::trusted_proxies({.networks = {"10.0.0.0/8"}}));)",
                    "middleware.md#rate_limit"};
        default:
            return fault_in_handler(failed);
    }
}

std::string describe_wait(const failure& place) {
    if (place.cause == failure_cause::call) {
        return fmt::format("in calls to the upstream '{}'", place.source);
    }
    return place.cause == failure_cause::queue ? "in a queue" : "in its handler or middleware";
}

}  // namespace

void find_hanging_requests(diagnosis& found, const service& served, const sample_span& recent) {
    constexpr std::size_t max_named = 3;
    std::vector<overdue_request> overdue = served.loops.overdue_requests();
    std::ranges::sort(overdue, {}, &overdue_request::arrival);
    std::set<const route*> named;
    for (const auto& [matched, arrival, place] : overdue) {
        const double seconds = std::chrono::duration<double>{recent.end() - arrival}.count();
        const metric_reading usual = recent.latest().total("sluice_route_run_seconds",
                                                           {{"route", std::string{matched->pattern.text()}}});
        const bool is_explained =
            !place.source.empty() &&
            std::ranges::count(found.view().findings, place.source, &snapshot::finding::subject) > 0;
        if (seconds > far_beyond(usual) && !is_explained && named.size() < max_named &&
            named.insert(matched).second) {
            found.report({fmt::format("A request to {} has had no answer for {}, most of it {}.",
                                      matched->name(), as_time(seconds), describe_wait(place)),
                          "Give the route a deadline, so that its clients get an answer. If it is a long "
                          "poll, give it `.endless = true`.",
                          "hanging_requests", matched->name(), "{.deadline = 30s}  // in the route's options",
                          "overload.md#deadlines"});
        }
    }
}

void find_failing_routes(diagnosis& found) {
    while (!found.unexplained().empty()) {
        const route_failures worst =
            *std::ranges::max_element(found.unexplained(), {}, &route_failures::share);
        const route_fault fault = fault_of(worst);
        const bool names_source = worst.what.cause == failure_cause::call;
        const explained_failures failed = found.claim([&](const route_failures& each) {
            return fault_of(each).problem == fault.problem &&
                   (!names_source || each.what.source == worst.what.source);
        });
        if (failed.are_notable()) {
            const std::string problem = worst.what.source.empty() && names_source
                                            ? "have failed after a call to an upstream"
                                            : fmt::format(fmt::runtime(fault.problem), worst.what.source);
            found.report({fmt::format("In the last minute, {} {}.", failed.in_words(), problem),
                          std::string{fault.cure}, std::string{fault.kind}, worst.route,
                          std::string{fault.change}, std::string{fault.manual}});
        }
    }
}

}  // namespace sluice::detail
