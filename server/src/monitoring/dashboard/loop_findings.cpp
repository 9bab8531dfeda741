#include <fmt/format.h>

#include "dispatch/blocking_watch.hpp"
#include "monitoring/dashboard/findings.hpp"

namespace sluice::detail {

namespace {

constexpr const char* on_slow_handlers = "executors.md#slow-handlers-on-a-light-route";

std::string made_heavy(const route& light) {
    return fmt::format(R"(app.route("{}", "{}", {{.executor = "default"}}, handler);)",
                       fmt::join(light.methods, ", "), light.pattern.text());
}

snapshot::finding blocking(const route& culprit, std::string problem) {
    return {std::move(problem),  "Make the route heavy, or await its slow part as a step.",
            "blocking_route",    culprit.name(),
            made_heavy(culprit), on_slow_handlers};
}

void find_stalled_loop(diagnosis& found, loop_statuses::stall longest) {
    if (longest.length < std::chrono::seconds{1}) {
        return;
    }
    const std::string problem =
        fmt::format("An I/O thread has stood still for {}{}, and none of its connections is served.",
                    as_time(std::chrono::duration<double>{longest.length}.count()),
                    longest.served ? " in the handler or the middleware of " + longest.served->name() : "");
    found.report(longest.served ? blocking(*longest.served, problem)
                                : snapshot::finding{
                                      problem, "Look for a stream's producer, a timer or a task that blocks.",
                                      "io_lag"});
}

void find_blocking_routes(diagnosis& found, const router& routes, const sample_span& recent) {
    constexpr std::size_t max_named = 5;
    std::map<std::string, metric_reading> runs = recent.growth().by("sluice_route_run_seconds", "route");
    // Routes that share a pattern share the metric, which then says nothing about one of them.
    for (const route& each : routes.all()) {
        if (each.executor || !each.handler.plain ||
            each.placement.where() != handler_placement::place::fixed) {
            runs.erase(std::string{each.pattern.text()});
        }
    }
    for (const route& each : routes.all()) {
        const auto own = runs.find(std::string{each.pattern.text()});
        const std::chrono::duration<double> held = each.blocked_for.load();
        if (found.view().findings.size() >= max_named) {
            return;
        }
        if (each.placement.has_moved()) {
            found.report({describe_move(each), std::string{cure_for_move}, "moved_route", each.name(),
                          made_heavy(each), on_slow_handlers});
        } else if (held.count() > 0 && recent.end() - each.blocked_at.load() < std::chrono::minutes{1}) {
            found.report(blocking(each, fmt::format("The light route {} has held its I/O thread for {}, and "
                                                    "all other requests on that thread had to wait.",
                                                    each.name(), as_time(held.count()))));
        } else if (own != runs.end() && own->second.mean() > 0.002 &&
                   own->second.sum > 0.05 * recent.seconds()) {
            found.report(blocking(each, fmt::format("The light route {} takes {} each time, and other "
                                                    "requests on its I/O thread have to wait.",
                                                    each.name(), as_time(own->second.mean()))));
        }
    }
}

}  // namespace

void find_slow_loops(diagnosis& found, const service& served, const sample_span& recent) {
    find_stalled_loop(found, served.loops.longest_stall(recent.end()));
    find_blocking_routes(found, served.routes, recent);
    if (const snapshot& view = found.view();
        view.findings.empty() && view.io_lag_p99_ms > 50 && view.throttled <= 0.01) {
        found.report({fmt::format("The I/O threads are up to {} late, which delays every request.",
                                  as_time(view.io_lag_p99_ms / 1000)),
                      "Raise server.io_threads if CPUs are idle. Otherwise look for slow middleware, an "
                      "`inline` executor, or other programs that take the CPUs.",
                      "io_lag", "", "", "resources.md#cpu"});
    }
}

}  // namespace sluice::detail
