#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "monitoring/dashboard/findings.hpp"

namespace sluice::detail {

namespace {

struct upstream_fault {
    /// Of `sluice_upstream_attempts_total`.
    std::string_view outcome;
    std::string_view problem;
    std::string_view cure;
    /// A key of the upstream's section, with a value.
    std::string_view change{};
    std::string_view manual = "upstreams.md#failures";
};

constexpr upstream_fault hangs{
    "timed_out", "hangs, or is too slow",
    "Look at that service. Give its calls a timeout_ms below that of your clients, "
    "so that handlers can answer without it.",
    "", "upstreams.md#an-upstream-that-hangs"};

constexpr auto upstream_faults = std::to_array<upstream_fault>({
    hangs,
    {"unreachable", "cannot be reached",
     "See that the service runs, and that its URL and the proxy are right. The log has the error.",
     R"(url = "http://HOST:PORT")"},
    {"untrusted", "has a certificate that is not trusted",
     "Renew its certificate, or name the authority that has signed it.", R"(tls.ca_file = "PATH")"},
    {"broken", "breaks its connections",
     "Look at that service, and at any proxy in between. The log has the error."},
    {"invalid", "sends answers that cannot be used",
     "The log says why. If they are too long, raise its max_response_bytes."},
    {"5xx", "answers with errors", "Look at that service's own log."},
    {"refused", "gets more calls than it has connections for",
     "If that service has room, raise its max_connections.", "max_connections = 1024",
     "upstreams.md#overload"},
});

const upstream_fault& main_fault(std::map<std::string, double> failed) {
    failed["timed_out"] += failed["overdue"];
    if (failed["timed_out"] > 0) {  // Calls are then refused because it is silent, or holds all connections.
        failed["timed_out"] += std::exchange(failed["refused"], 0);
    }
    return *std::ranges::max_element(upstream_faults, {}, [&failed](const upstream_fault& each) {
        return failed[std::string{each.outcome}];
    });
}

/// Which failures are an upstream's.
class upstream_blame {
public:
    upstream_blame(const snapshot::traffic& upstream, const sample_span& recent, const service& served)
        : upstream_{&upstream},
          served_{&served},
          failed_routes_{
              recent.rates_by("sluice_upstream_failures_total", "route", {{"upstream", upstream.name}})} {}

    [[nodiscard]] bool has_failed_calls_of(std::string_view route_name) const {
        return std::ranges::any_of(
            failed_routes_, [&](const auto& each) { return is_route_with_pattern(route_name, each.first); });
    }

    bool operator()(const route_failures& failed) const {
        const auto& [kind, cause, source] = failed.what;
        if (cause == failure_cause::call && !source.empty()) {
            // Without a failed attempt, an error has followed an answer that was in order, such as a 404.
            return source == upstream_->name && (upstream_->errors > 0 || failed.were_late());
        }
        // A request does not see the calls of a shared run, of a worker process that has not answered, or of
        // a relay.
        return (cause == failure_cause::call || cause == failure_cause::handler) &&
               has_failed_calls_of(failed.route) &&
               (kind != failure_kind::error || is_cached(failed.pattern));
    }

private:
    [[nodiscard]] bool is_cached(std::string_view pattern) const {
        return std::ranges::any_of(served_->routes.all(), [&](const route& each) {
            return each.serve_cached && each.pattern.text() == pattern;
        });
    }

    const snapshot::traffic* upstream_;
    const service* served_;
    std::map<std::string, double> failed_routes_;
};

/// A heavy handler's call keeps its worker, so the other requests of that executor wait too.
std::set<std::string> executors_held_by(const upstream_blame& is_its_fault, const diagnosis& found) {
    std::set<std::string> held;
    for (const snapshot::executor_view& workers : found.view().executors) {
        const std::string heaviest = workers.routes.empty() ? "" : workers.routes.front().route;
        const auto is_its_load = [&](const route_failures& each) {
            return is_its_fault(each) && is_route_with_pattern(heaviest, each.pattern);
        };
        if (is_its_fault.has_failed_calls_of(heaviest) ||
            std::ranges::any_of(found.unexplained(), is_its_load)) {
            held.insert(workers.name);
        }
    }
    return held;
}

/// Half of the time for which its callers' clients wait, if its usual calls fit into that.
std::string shorter_timeout(const snapshot& view, const std::string& upstream, const metric_reading& usual) {
    double patience_ms = std::numeric_limits<double>::infinity();
    for (const snapshot::notable_request& each : view.failed_requests) {
        if (std::ranges::count(each.parts, "call " + upstream, &snapshot::time_part::name) > 0 &&
            static_cast<status>(each.status) == client_closed_request) {
            patience_ms = std::min(patience_ms, each.ms);
        }
    }
    return std::isfinite(patience_ms) && 1000 * usual.quantile(0.5) < patience_ms / 4
               ? fmt::format("timeout_ms = {:.0f}", patience_ms / 2)
               : "";
}

}  // namespace

void find_failing_upstreams(diagnosis& found, const service& served, const sample_span& recent) {
    for (const snapshot::traffic& upstream : found.view().upstreams) {
        const metric_labels own{{"upstream", upstream.name}};
        std::map<std::string, double> outcomes = recent.failed_calls(upstream.name);
        outcomes.merge(recent.rates_by("sluice_upstream_failures_total", "outcome", own));
        const upstream_fault& fault = main_fault(outcomes);
        const bool is_hanging = fault.outcome == hangs.outcome;
        const upstream_blame is_its_fault{upstream, recent, served};

        const bool hangs_often =
            is_hanging && std::max(upstream.errors, upstream.hang_ups) > 0.1 * upstream.rate;
        std::set<std::string> held =
            hangs_often ? executors_held_by(is_its_fault, found) : std::set<std::string>{};
        const explained_failures failed = found.claim([&](const route_failures& each) {
            return is_its_fault(each) ||
                   (each.what.cause == failure_cause::queue && held.contains(each.what.source));
        });
        if (!failed.are_notable() && upstream.errors <= 0.1 * upstream.rate) {
            continue;
        }
        const std::string change =
            is_hanging ? shorter_timeout(found.view(), upstream.name,
                                         recent.latest().total("sluice_upstream_attempt_seconds", own))
                       : std::string{fault.change};
        found.report(
            {fmt::format("The upstream '{}' {}{}.{}{}", upstream.name, fault.problem,
                         upstream.errors > 0 ? fmt::format(": {} of its calls fail",
                                                           as_percent(upstream.errors / upstream.rate))
                                             : "",
                         held.empty() ? ""
                                      : fmt::format(" They hold the workers of the executor '{}'.",
                                                    fmt::join(held, "' and '")),
                         failed.as_effect()),
             std::string{fault.cure}, "upstream", upstream.name,
             change.empty() ? "" : fmt::format("[upstreams.{}]\n{}", upstream.name, change),
             std::string{fault.manual}});
        found.held_executors.merge(held);
    }
}

}  // namespace sluice::detail
