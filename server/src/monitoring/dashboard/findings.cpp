#include "monitoring/dashboard/findings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "dispatch/blocking_watch.hpp"

namespace sluice::detail {

namespace {

using findings = std::vector<snapshot::finding>;

std::string in_words(double number) {
    return number >= 9.5 ? fmt::format("{:.0f}", number) : fmt::format("{:.2g}", number);
}

bool is_nearly_used_up(const snapshot::resource& each) {
    return each.limit && *each.limit > 0 && each.used >= 0.9 * *each.limit;
}

std::string cure_for_load(const snapshot& view, const snapshot::executor_view& each) {
    if (each.has_worker_processes) {
        return "Start more worker processes.";
    }
    const auto cpu = std::ranges::find(view.resources, "cpus", &snapshot::resource::unit);
    return cpu != view.resources.end() && is_nearly_used_up(*cpu)
               ? "The CPUs are all busy, so more threads will not help: add CPUs or machines, or make the "
                 "work cheaper."
               : fmt::format("If the work mostly waits, or CPUs are idle, raise executors.{}.threads.",
                             each.name);
}

/// By the last few seconds, so that it comes and goes with the trouble.
void find_overload(const snapshot& view, const snapshot::executor_view& each, findings& found) {
    constexpr std::size_t spans = 2;
    if (each.history.size() < spans) {
        return;
    }
    const std::span latest = std::span{each.history}.last(spans);
    const snapshot::executor_rates& last = latest.back();
    const bool refuses =
        std::ranges::all_of(latest, [](const auto& rates) { return rates.refused > 0.01 * rates.load; });
    const bool queue_stands = std::ranges::all_of(latest, [](const auto& rates) {
        return rates.waiting > 0 && (rates.wait_ms > std::max(2 * rates.run_ms, 50.0) || rates.goodput == 0);
    });
    if (refuses) {
        found.push_back(
            {fmt::format("The executor '{}' is overloaded. It is asked for {} jobs a second, finishes {}, "
                         "and refuses {}.",
                         each.name, in_words(last.load), in_words(last.goodput), in_words(last.refused)),
             cure_for_load(view, each)});
    }
    const bool has_deadlines =
        each.refusals.contains("refused_deadline") || each.refusals.contains("expired");
    if (queue_stands && (!refuses || !has_deadlines)) {
        const std::string wait = last.goodput == 0
                                     ? "none has finished lately"
                                     : fmt::format("they wait {} ms to run for {} ms", in_words(last.wait_ms),
                                                   in_words(last.run_ms));
        found.push_back(
            {fmt::format("The executor '{}' has a standing queue of {} jobs, and {}.", each.name,
                         last.waiting, wait),
             fmt::format(
                 "{}To bound the wait, set executors.{}.deadline_ms a little below your clients' timeout.",
                 refuses ? "" : cure_for_load(view, each) + ' ', each.name)});
    }
}

void find_stuck_job(const snapshot::executor_view& each, findings& found) {
    constexpr double long_ms = 30'000;
    if (!each.running.empty() && each.rates.waiting > 0 &&
        each.running.front().ms > std::max(long_ms, 10 * each.rates.run_ms)) {
        found.push_back(
            {fmt::format("A worker of the executor '{}' has been running {} for {} s, while jobs wait.",
                         each.name, each.running.front().what, in_words(each.running.front().ms / 1000)),
             "Give the route a deadline, and have its handler check its stop token. If it must take that "
             "long, give it an executor of its own."});
    }
}

void find_failing_upstream(const snapshot::traffic& each, findings& found) {
    if (each.errors > 0.1 * each.rate) {
        found.push_back({fmt::format("{}% of the calls to the upstream '{}' fail.",
                                     in_words(100 * each.errors / each.rate), each.name),
                         "The log names the cause. If calls are refused although that service has room, "
                         "raise its max_connections."});
    }
}

void find_failing_routes(const snapshot& view, findings& found) {
    constexpr std::size_t max_named = 3;
    for (std::size_t named = 0; const snapshot::traffic& each : view.routes) {
        if (each.errors <= 0.1 * each.rate || ++named > max_named) {
            continue;
        }
        const auto refused =
            std::ranges::find(view.refused_requests, each.name, &snapshot::notable_request::route);
        found.push_back(
            {fmt::format("Over the last minute, {}% of the requests to {} have failed or been refused.",
                         in_words(100 * each.errors / each.rate), each.name),
             refused != view.refused_requests.end() && refused->seconds_ago <= view.window_s
                 ? "The latest refusal had this cause: " + refused->refusal
                 : "The log names the cause of a 500. A 504 means that the route takes longer than its "
                   "deadline."});
    }
}

void find_shortages(const snapshot& view, findings& found) {
    if (view.throttled > 0.01) {
        found.push_back(
            {fmt::format(
                 "The container's CPU limit stops the whole process, light routes too, for {}% of the time.",
                 in_words(100 * std::min(view.throttled, 1.0))),
             "Raise the limit, or lower the executors' threads to the CPUs that it allows. Leave their "
             "`pace` on."});
    }
    for (const snapshot::resource& each : view.resources) {
        const bool is_meant_to_fill = each.setting == "limits.total_cache_bytes";
        if (each.unit != "cpus" && !is_meant_to_fill && is_nearly_used_up(each)) {
            found.push_back(
                {fmt::format("{}: {}% of the limit is in use.", each.name,
                             in_words(100 * each.used / *each.limit)),
                 each.setting.empty()
                     ? "Raise the limit, or lower max_queue and max_queue_bytes so that less work is held."
                     : fmt::format("If the machine has room, raise {}.", each.setting)});
        }
    }
}

}  // namespace

findings find_blocking_routes(const router& routes, const sample_span& recent, async::time_point now) {
    constexpr std::size_t max_named = 5;
    constexpr std::string_view cure =
        R"(Make the route heavy with the option {.executor = "default"}, or await its slow part as a step.)";
    std::map<std::string, metric_reading> runs = recent.growth().by("sluice_route_run_seconds", "route");
    // Routes that share a pattern share the metric, which then says nothing about one of them.
    for (const route& each : routes.all()) {
        if (each.executor || !each.handler.plain ||
            each.placement.where() != handler_placement::place::fixed) {
            runs.erase(std::string{each.pattern.text()});
        }
    }
    findings found;
    for (const route& each : routes.all()) {
        const auto own = runs.find(std::string{each.pattern.text()});
        const async::duration held = each.blocked_for;
        if (each.placement.has_moved()) {
            found.push_back({describe_move(each), std::string{cure_for_move}});
        } else if (held > async::duration{} && now - each.blocked_at.load() < std::chrono::minutes{1}) {
            found.push_back({fmt::format("The light route {} has held its I/O thread for {} ms, and all "
                                         "other requests on that thread had to wait.",
                                         each.name(), held / std::chrono::milliseconds{1}),
                             std::string{cure}});
        } else if (own != runs.end() && own->second.mean() > 0.002 &&
                   own->second.sum > 0.05 * recent.seconds()) {
            found.push_back({fmt::format("The light route {} takes {} ms each time, and other requests on "
                                         "its I/O thread have to wait.",
                                         each.name(), in_words(1000 * own->second.mean())),
                             std::string{cure}});
        }
    }
    found.resize(std::min(found.size(), max_named));
    return found;
}

void find_lost_processes(const process_totals& totals, const sample_span& recent, findings& found) {
    if (totals.short_executors > 0) {
        found.push_back(
            {"A worker process cannot start, and is being tried again.", "The log names the cause."});
    }
    const auto report = [&](const char* cause, std::string_view fate, const char* cure) {
        for (const auto& [name, restarts] :
             recent.growth().by("sluice_executor_process_restarts_total", "executor", {{"cause", cause}})) {
            if (restarts.value > 0) {
                found.push_back(
                    {fmt::format("Worker processes of the executor '{}' {}: {:.0f} in the last minute.", name,
                                 fate, restarts.value),
                     cure});
            }
        }
    };
    report("crash", "have crashed", "The log names each request, and the signal.");
    report("deadline", "were killed after a deadline",
           "Have the handler check its stop token. The log names the route.");
}

void add_findings(snapshot& view) {
    findings& found = view.findings;
    if (found.empty() && view.io_lag_p99_ms > 50 && view.throttled <= 0.01) {
        found.push_back({fmt::format("The I/O threads are up to {} ms late, which delays every request.",
                                     in_words(view.io_lag_p99_ms)),
                         "Raise server.io_threads if CPUs are idle. Otherwise look for slow middleware, an "
                         "`inline` executor, or other programs that take the CPUs."});
    }
    find_shortages(view, found);
    const std::size_t before_causes_of_failure = found.size();
    for (const snapshot::executor_view& each : view.executors) {
        find_overload(view, each, found);
        find_stuck_job(each, found);
    }
    for (const snapshot::traffic& each : view.upstreams) {
        find_failing_upstream(each, found);
    }
    if (found.size() == before_causes_of_failure) {
        find_failing_routes(view, found);
    }
}

}  // namespace sluice::detail
