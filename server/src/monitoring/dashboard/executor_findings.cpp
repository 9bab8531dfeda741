#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "monitoring/dashboard/findings.hpp"

namespace sluice::detail {

namespace {

using executor_view = snapshot::executor_view;

/// sluice's own executors have no settings.
bool is_configurable(const executor_view& workers) noexcept {
    return !workers.name.starts_with("light/");
}

bool is_in(const route_failures& failed, const executor_view& workers, failure_cause cause) noexcept {
    return failed.what.cause == cause && failed.what.source == workers.name;
}

bool is_late_in(const route_failures& failed, const executor_view& workers) noexcept {
    return is_in(failed, workers, failure_cause::handler) &&
           (failed.what.kind == failure_kind::timed_out || failed.what.kind == failure_kind::hung_up);
}

void find_lost_workers(diagnosis& found, const executor_view& workers, const metric_readings& growth) {
    auto restarts =
        growth.by("sluice_executor_process_restarts_total", "cause", {{"executor", workers.name}});
    const explained_failures lost = found.claim(
        [&](const route_failures& each) { return is_in(each, workers, failure_cause::worker_lost); });
    const auto report = [&](const char* kind, double count, std::string_view fate,
                            const explained_failures& failed, const char* cure) {
        found.report(
            {fmt::format("In the last minute, the executor '{}' has lost {}{}.{}", workers.name,
                         count > 0 ? count_of(count, "worker") : "workers", fate,
                         failed.are_notable() ? fmt::format(" That has failed {}.", failed.in_words()) : ""),
             cure, kind, workers.name, "",
             workers.has_worker_processes ? "scaling.md#guarantees" : "processes.md#when-a-handler-fails"});
    };
    if (restarts["crash"].value > 0) {
        report("crash", restarts["crash"].value, " to a crash", lost,
               "The log names each request, and the signal.");
    } else if (lost.are_notable()) {
        report("crash", restarts["memory"].value, " in the middle of a job", lost,
               "The workers' logs say why. One that has passed max_worker_bytes is killed.");
    }
    if (restarts["deadline"].value > 0) {
        report("killed_worker", restarts["deadline"].value, " whose handler went on past its deadline",
               found.claim([&](const route_failures& each) { return is_late_in(each, workers); }),
               "Have the handler check its stop token, or give the route a later deadline. The log names "
               "each request.");
    }
}

/// One that nobody waits for has no reason to go on. Nor is a background job stuck just for being long.
bool seems_stuck(const running_job& job, double seconds, const metric_reading& usual) noexcept {
    const bool is_known = usual.value > 0;
    const double unusual = std::max(10 * usual.quantile(0.5), 2 * usual.quantile(0.99));
    if (job.is_unwanted && seconds > (is_known ? std::clamp(unusual, 1.0, 5.0) : 5)) {
        return true;
    }
    return is_known ? seconds > std::max(unusual, job.is_background ? 600.0 : 10.0)
                    : !job.is_background && seconds > 30;
}

struct stuck_job {
    running_job job;
    const route* matched;
    double seconds;
    double usual_seconds;
};

/// The oldest comes first. Gives whether so many are stuck that it explains the executor's queue.
bool report_stuck(diagnosis& found, const executor_view& workers, std::span<const stuck_job> stuck,
                  const router& routes) {
    const bool explains_queue = 2 * stuck.size() >= std::min(workers.workers, max_jobs_watched);
    const explained_failures failed = found.claim([&](const route_failures& each) {
        const auto is_its_route = [&](const stuck_job& job) {
            return job.matched && job.matched->pattern.text() == each.pattern;
        };
        return (explains_queue && is_in(each, workers, failure_cause::queue)) ||
               (is_late_in(each, workers) && std::ranges::any_of(stuck, is_its_route));
    });
    const stuck_job& oldest = stuck.front();
    const bool can_kill = workers.backend == "process" || !is_configurable(workers);
    found.report(
        {fmt::format("The executor '{}' has {}{}. {} has been running {} for {}{}.{}", workers.name,
                     count_of(static_cast<double>(stuck.size()), "stuck worker"),
                     workers.workers > 0 ? fmt::format(", of {}", workers.workers) : "",
                     stuck.size() == 1 ? "It" : "One", describe_job(oldest.job, routes),
                     as_time(oldest.seconds),
                     oldest.job.is_unwanted     ? ", and nobody waits for the answer any more"
                     : oldest.usual_seconds > 0 ? ", which usually takes " + as_time(oldest.usual_seconds)
                                                : "",
                     failed.as_effect()),
         "Give the route a deadline, and have its handler check its stop token. A handler that cannot is "
         "killed at its deadline in a worker process. "
         "If it must take that long, make it a background job.",
         "stuck_worker", workers.name,
         can_kill ? R"({.executor = "NAME", .deadline = 30s}  // the route's options)"
                  : fmt::format("[executors.{}]\nbackend = \"process\"\ndeadline_ms = 30000", workers.name),
         "processes.md#when-a-handler-fails"});
    return explains_queue;
}

std::string name_culprits(const executor_view& workers) {
    if (workers.routes.empty() || workers.clients.empty()) {
        return "";
    }
    const snapshot::client_share& client = workers.clients.front();
    return fmt::format(" {} is {} of its load, and {} {} of it.", workers.routes.front().route,
                       as_percent(workers.routes.front().load),
                       client.load >= 0.2
                           ? fmt::format("the client {} asks for",
                                         client.client.empty() ? "without an address" : client.client)
                           : "no client asks for more than",
                       as_percent(client.load));
}

/// Fills in the cure and the change.
snapshot::finding cure_for_load(const executor_view& workers, const snapshot::executor_rates& rates,
                                bool are_cpus_busy) {
    snapshot::finding advice{.problem = "",
                             .cure = "",
                             .kind = "overload",
                             .subject = workers.name,
                             .manual = "overload.md#load-shedding"};
    if (workers.clients.size() > 1 && workers.clients.front().load > 0.5) {
        advice.cure =
            "The other clients keep their fair share. To turn that one away sooner, limit its rate.";
        advice.change = fmt::format(
            "app.group(\"\", sluice::rate_limit({{.requests = {:.0f}, .per = 1min}}))  // and add the route "
            "to it",
            std::max(60 * std::max(rates.capacity, rates.goodput) / 2, 1.0));
        advice.manual = "overload.md#fair-shares";
    } else if (workers.has_worker_processes) {
        advice.cure = "Start more worker processes.";
        advice.manual = "scaling.md#workers-and-frontends";
    } else if (are_cpus_busy) {
        advice.cure =
            "The CPUs are all busy, so more threads will not help. Make the work cheaper, cache its answers, "
            "or move it to other machines.";
        advice.change = fmt::format("[executors.{}]\nbackend = \"redis\"", workers.name);
        advice.manual = "executors.md#threads-processes-or-redis";
    } else {
        const auto threads = static_cast<double>(std::max<std::size_t>(workers.workers, 1));
        const double factor = rates.capacity > 0 ? std::max(1.25 * rates.load / rates.capacity, 1.5) : 2;
        advice.cure = "CPUs are idle, so give it more threads, unless what they wait for is overloaded too.";
        advice.change = fmt::format("[executors.{}]\nthreads = {:.0f}  # now {}", workers.name,
                                    std::ceil(factor * threads), workers.workers);
    }
    return advice;
}

/// By the last few seconds, so that it comes and goes with the trouble.
std::string describe_overload(const executor_view& workers, bool& queue_stands) {
    constexpr std::size_t spans = 2;
    if (workers.history.size() < spans) {
        return "";
    }
    const std::span latest = std::span{workers.history}.last(spans);
    const snapshot::executor_rates& last = latest.back();
    queue_stands = std::ranges::all_of(latest, [](const auto& rates) {
        return rates.waiting > 0 && (rates.wait_ms > std::max(2 * rates.run_ms, 50.0) || rates.goodput == 0);
    });
    if (std::ranges::all_of(latest, [](const auto& rates) { return rates.refused > 0.01 * rates.load; })) {
        return fmt::format(
            "The executor '{}' is overloaded. It is asked for {} jobs a second, finishes {}, and refuses {}.",
            workers.name, in_words(last.load), in_words(last.goodput), in_words(last.refused));
    }
    if (!queue_stands) {
        return "";
    }
    return fmt::format("The executor '{}' has a standing queue of {}, and {}.", workers.name,
                       count_of(static_cast<double>(last.waiting), "job"),
                       last.goodput == 0
                           ? "none has finished lately"
                           : fmt::format("they wait {} to run for {}", as_time(last.wait_ms / 1000),
                                         as_time(last.run_ms / 1000)));
}

void find_overload(diagnosis& found, const executor_view& workers, bool are_cpus_busy) {
    bool queue_stands = false;
    const std::string overload = describe_overload(workers, queue_stands);
    const explained_failures failed = found.claim([&](const route_failures& each) {
        // A route that is in time for some is late for others because they have waited.
        const auto traffic = std::ranges::find(found.view().routes, each.route, &snapshot::traffic::name);
        const bool has_answers = traffic != found.view().routes.end() && traffic->p50_ms > 0;
        return is_in(each, workers, failure_cause::queue) ||
               (!overload.empty() && has_answers && is_late_in(each, workers));
    });
    if (overload.empty() && !failed.are_notable()) {
        return;
    }
    snapshot::finding advice =
        cure_for_load(workers, overload.empty() ? workers.rates : workers.history.back(), are_cpus_busy);
    advice.problem =
        overload.empty()
            ? fmt::format("In the last minute, the executor '{}' has had no worker in time for {}.{}",
                          workers.name, failed.in_words(), name_culprits(workers))
            : overload + name_culprits(workers) + failed.as_effect();
    if (queue_stands && !workers.refusals.contains("refused_deadline") &&
        !workers.refusals.contains("expired")) {
        advice.cure += fmt::format(
            " To bound the wait, set executors.{}.deadline_ms a little below your clients' timeout.",
            workers.name);
    }
    found.report(std::move(advice));
}

}  // namespace

void executor_findings::find(diagnosis& found, const service& served, const executor_set& executors,
                             const sample_span& recent, double cpus_used) {
    const bool cannot_start = served.processes.short_executors > 0;
    if (const explained_failures failed = found.claim(failure_cause::no_workers);
        cannot_start || failed.are_notable()) {
        found.report(
            {(cannot_start ? "A worker process cannot start, and is being tried again."
                           : "No worker process could be reached.") +
                 failed.as_effect(),
             "The log names the cause. With the redis backend, see that Redis and some workers are running.",
             "no_workers", "", "",
             cannot_start ? "processes.md#starting-and-stopping" : "scaling.md#guarantees"});
    }
    std::map<std::string, metric_reading> run_times = recent.latest().by("sluice_route_run_seconds", "route");
    const bool are_cpus_busy = cpus_used >= 0.75 * found.view().resources.front().limit.value_or(0);
    const std::set<async::time_point> were_stuck = std::exchange(stuck_, {});
    for (const executor* const each : executors.all()) {
        const auto workers = std::ranges::find(found.view().executors, each->name(), &executor_view::name);
        if (workers == found.view().executors.end()) {
            continue;
        }
        std::vector<stuck_job> stuck;
        for (running_job& job : activity_of(*each, max_jobs_watched).running) {
            const route* const matched = route_of(job, served.routes);
            const metric_reading& usual = run_times[std::string{matched ? matched->pattern.text() : ""}];
            const double seconds = std::chrono::duration<double>{recent.end() - job.started}.count();
            if (were_stuck.contains(job.started) || (matched && seems_stuck(job, seconds, usual))) {
                stuck_.insert(job.started);
                stuck.push_back({std::move(job), matched, seconds, usual.quantile(0.5)});
            }
        }
        find_lost_workers(found, *workers, recent.growth());
        const bool is_held = found.held_executors.contains(workers->name) ||
                             (!stuck.empty() && report_stuck(found, *workers, stuck, served.routes));
        const bool is_without_workers = workers->refusals.contains("unavailable");
        if (!is_held && !is_without_workers && is_configurable(*workers)) {
            find_overload(found, *workers, are_cpus_busy);
        }
    }
}

}  // namespace sluice::detail
