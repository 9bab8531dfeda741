#include <algorithm>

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

constexpr upstream_fault hangs{"timed_out", "hangs, or is too slow",
                               "Look at that service. Give its calls a timeout below that of your clients, "
                               "so that handlers can answer without it.",
                               "timeout_ms = 1000", "upstreams.md#an-upstream-that-hangs"};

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

}  // namespace

void find_failing_upstreams(diagnosis& found, const sample_span& recent) {
    for (const snapshot::traffic& upstream : found.view().upstreams) {
        const std::map<std::string, double> failed_calls = recent.failed_calls(upstream.name);
        const upstream_fault& fault = main_fault(failed_calls);
        // A heavy handler's call keeps its worker, so the other requests of that executor wait too.
        std::set<std::string> held;
        const auto is_of_call = [&](const route_failures& each) {
            // Without a failed attempt, an error has followed an answer that was in order, such as a 404.
            return each.what.cause == failure_cause::call && each.what.source == upstream.name &&
                   (upstream.errors > 0 || each.what.kind == failure_kind::hung_up ||
                    each.what.kind == failure_kind::timed_out);
        };
        for (const snapshot::executor_view& workers : found.view().executors) {
            const auto is_its_load = [&](const route_failures& each) {
                return is_of_call(each) && !workers.routes.empty() &&
                       workers.routes.front().route.ends_with(' ' + each.pattern);
            };
            if (fault.outcome == hangs.outcome && std::ranges::any_of(found.unexplained(), is_its_load)) {
                held.insert(workers.name);
            }
        }
        const explained_failures failed = found.claim([&](const route_failures& each) {
            return is_of_call(each) ||
                   (each.what.cause == failure_cause::queue && held.contains(each.what.source));
        });
        if (!failed.are_notable() && upstream.errors <= 0.1 * upstream.rate) {
            continue;
        }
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
             fault.change.empty() ? "" : fmt::format("[upstreams.{}]\n{}", upstream.name, fault.change),
             std::string{fault.manual}});
        found.held_executors.merge(held);
    }
}

}  // namespace sluice::detail
