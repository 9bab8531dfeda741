#include <fmt/format.h>

#include "monitoring/dashboard/executor_case.hpp"
#include "monitoring/dashboard/findings.hpp"

namespace sluice::detail {

namespace {

/// Gives whether it has none now.
bool find_absent_workers(diagnosis& found, const executor_case& subject, bool cannot_start) {
    const snapshot::executor_view& workers = subject.workers;
    const bool has_none = workers.has_worker_processes && workers.workers == 0;
    const bool was_cut_off = has_none || workers.refusals.contains("unavailable");
    const explained_failures failed = found.claim([&](const route_failures& each) {
        return subject.has(each, failure_cause::no_workers) ||
               (was_cut_off && subject.has(each, failure_cause::worker_lost)) ||
               (has_none && subject.has(each, failure_cause::queue));
    });
    if (cannot_start && workers.backend == "process") {
        found.report({"A worker process cannot start, and is being tried again." + failed.as_effect(),
                      "The log names the cause.", "no_workers", workers.name, "",
                      "processes.md#starting-and-stopping"});
    } else if (has_none || failed.are_notable()) {
        found.report(
            {fmt::format("The executor '{}' {} any worker process.{}", workers.name,
                         has_none ? "cannot reach" : "could at times not reach", failed.as_effect()),
             "If Redis cannot be reached, the log says so. Otherwise, start the program with --worker.",
             "no_workers", workers.name, "", "scaling.md#workers-and-frontends"});
    }
    return has_none;
}

void find_lost_workers(diagnosis& found, const executor_case& subject, const metric_readings& growth) {
    const snapshot::executor_view& workers = subject.workers;
    auto restarts =
        growth.by("sluice_executor_process_restarts_total", "cause", {{"executor", workers.name}});
    const explained_failures lost = found.claim(
        [&](const route_failures& each) { return subject.has(each, failure_cause::worker_lost); });
    const auto report = [&](const char* kind, double count, std::string_view fate,
                            const explained_failures& failed, const char* cure) {
        found.report(
            {fmt::format("In the last minute, the executor '{}' has lost {}{}.{}", workers.name,
                         count > 0 ? count_of(count, "worker") : "workers", fate,
                         failed.are_notable() ? fmt::format(" That has failed {}.", failed.in_words()) : ""),
             cure, kind, workers.name, "",
             workers.backend == "process" ? "processes.md#when-a-handler-fails" : "scaling.md#guarantees"});
    };
    if (restarts["crash"].value > 0) {
        report("crash", restarts["crash"].value, " to a crash", lost,
               "The log names each request, and the signal.");
    } else if (lost.are_notable()) {
        report("crash", restarts["memory"].value, " in the middle of a job", lost,
               "The log of the server or of the worker says why.");
    }
    // After a 504, a handler can be killed for being unwanted before it is for its deadline.
    const bool has_timeouts = std::ranges::any_of(found.unexplained(), [&](const route_failures& each) {
        return subject.was_late_for(each) && each.what.kind == failure_kind::timed_out;
    });
    if (const double killed = restarts["deadline"].value + (has_timeouts ? restarts["unwanted"].value : 0);
        killed > 0) {
        report("killed_worker", killed, " whose handler went on past its deadline",
               found.claim([&](const route_failures& each) { return subject.was_late_for(each); }),
               "Have the handler check its stop token, or give the route a later deadline. The log names "
               "each request.");
    }
}

/// One that nobody waits for has no reason to go on. Nor is a background job stuck just for being long.
bool seems_stuck(const running_job& job, double seconds, const metric_reading& usual) noexcept {
    if (usual.value == 0) {
        return job.is_unwanted ? seconds > 10 : !job.is_background && seconds > 30;
    }
    const double least = job.is_background ? 600 : 10;
    return seconds > std::max(far_beyond(usual), job.is_unwanted ? 1 : least);
}

struct stuck_job {
    running_job job;
    const route* matched;
    double seconds;
    double usual_seconds;

    [[nodiscard]] std::string evidence() const {
        if (job.is_unwanted) {
            return ", and nobody waits for the answer any more";
        }
        return usual_seconds > 0 ? ", which usually takes " + as_time(usual_seconds) : "";
    }
};

/// The oldest comes first. Gives whether so many are stuck that it explains the executor's queue.
bool report_stuck(diagnosis& found, const executor_case& subject, std::span<const stuck_job> stuck) {
    const snapshot::executor_view& workers = subject.workers;
    const bool explains_queue = 2 * stuck.size() >= std::min(workers.workers, max_jobs_watched);
    const explained_failures failed = found.claim([&](const route_failures& each) {
        const auto is_its_route = [&](const stuck_job& job) {
            return job.matched && job.matched->pattern.text() == each.pattern;
        };
        return (explains_queue && subject.has(each, failure_cause::queue)) ||
               (subject.was_late_for(each) && std::ranges::any_of(stuck, is_its_route));
    });
    const stuck_job& oldest = stuck.front();
    const bool should_move = workers.backend != "process" && subject.can_leave_process(false);
    found.report(
        {fmt::format("The executor '{}' has {}{}. {} has been running {} for {}{}.{}", workers.name,
                     count_of(static_cast<double>(stuck.size()), "stuck worker"),
                     workers.workers > 0 ? fmt::format(", of {}", workers.workers) : "",
                     stuck.size() == 1 ? "It" : "One", describe_job(oldest.job, subject.routes),
                     as_time(oldest.seconds), oldest.evidence(), failed.as_effect()),
         "Give the route a deadline, and have its handler check its stop token. In a worker process, one "
         "that does not is killed. If it must take that long, make it a background job.",
         "stuck_worker", workers.name,
         should_move ? fmt::format("[executors.{}]\nbackend = \"process\"\ndeadline_ms = 30000", workers.name)
                     : "{.deadline = 30s}  // in the route's options",
         "processes.md#when-a-handler-fails"});
    return explains_queue;
}

}  // namespace

void executor_findings::find(diagnosis& found, const service& served, const executor_set& executors,
                             const sample_span& recent, double cpus_used) {
    std::map<std::string, metric_reading> run_times = recent.latest().by("sluice_route_run_seconds", "route");
    const bool are_cpus_busy = cpus_used >= 0.75 * found.view().resources.front().limit.value_or(0);
    const std::set<async::time_point> were_stuck = std::exchange(stuck_, {});
    for (const executor* const each : executors.all()) {
        const auto workers =
            std::ranges::find(found.view().executors, each->name(), &snapshot::executor_view::name);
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
        const executor_case subject{*workers, served.routes};
        const bool has_none = find_absent_workers(found, subject, served.processes.short_executors > 0);
        find_lost_workers(found, subject, recent.growth());
        const bool is_held = found.held_executors.contains(workers->name) ||
                             (!stuck.empty() && report_stuck(found, subject, stuck));
        if (!is_held && !has_none && subject.is_configurable()) {
            find_overload(found, subject, are_cpus_busy);
        }
    }
}

}  // namespace sluice::detail
