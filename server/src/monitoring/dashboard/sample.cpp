#include "monitoring/dashboard/sample.hpp"

#include <algorithm>
#include <ctime>

namespace sluice::detail {

namespace {

std::string describe_job(job_kind kind, const router& routes) {
    // Another app may borrow the executor, and its routes have numbers of their own.
    if (kind.route == 0 || kind.route > routes.all().size()) {
        return "a batch, or a job outside any request";
    }
    return (kind.step == 0 ? "" : "a step of ") + routes.all()[kind.route - 1].name();
}

snapshot::traffic traffic_of(std::string name, const metric_reading& times, double count, double errors,
                             double seconds) {
    return {std::move(name), count / seconds, errors / seconds, 1000 * times.quantile(0.5),
            1000 * times.quantile(0.99)};
}

}  // namespace

counter_sample::counter_sample(const service& served, const executor_set& executors, std::string_view prefix,
                               async::time_point now)
    : time{now},
      metrics{served.metrics, prefix},
      cpu_seconds{static_cast<double>(std::clock()) / CLOCKS_PER_SEC +
                  std::chrono::duration<double>{async::duration{served.processes.cpu_time}}.count()} {
    for (const executor* const each : executors.all()) {
        work_done[each] = load_of(*each).work_done;
    }
}

sample_span::sample_span(const counter_sample& first, const counter_sample& last)
    : first_{&first},
      last_{&last},
      growth_{last.metrics.since(first.metrics)},
      seconds_{std::max(std::chrono::duration<double>{last.time - first.time}.count(), 0.001)} {}

std::map<std::string, double> sample_span::refusals_of(const executor& subject) const {
    std::map<std::string, double> rates;
    for (const auto& [outcome, jobs] :
         growth_.by("sluice_executor_jobs_total", "outcome", {{"executor", subject.name()}})) {
        if (jobs.value > 0 && outcome != "ran" && outcome != "cancelled") {
            rates[outcome] = jobs.value / seconds_;
        }
    }
    return rates;
}

snapshot::executor_rates sample_span::rates_of(const executor& subject) const {
    const metric_labels own{{"executor", subject.name()}};
    const auto work_in = [&subject](const counter_sample& sample) {
        const auto found = sample.work_done.find(&subject);
        return std::chrono::duration<double>{found == sample.work_done.end() ? async::duration{}
                                                                             : found->second}
            .count();
    };
    const double work = work_in(*last_) - work_in(*first_);
    const metric_reading runs = growth_.total("sluice_executor_run_seconds", own);
    // A job is counted when it ends, so those that the queue has gained are not among them.
    const double arrivals = growth_.total("sluice_executor_jobs_total", own).value +
                            growth_.total("sluice_executor_queue_length", own).value;
    const double overruns = growth_.total("sluice_executor_overruns_total", own).value;
    const std::size_t workers = worker_count(subject) == SIZE_MAX ? 1 : worker_count(subject);
    snapshot::executor_rates rates{
        .load = std::max(arrivals, 0.0) / seconds_,
        .goodput = std::max(runs.value - overruns, 0.0) / seconds_,
        .capacity = work > 0 ? static_cast<double>(workers) * runs.value / work : 0,
        .wait_ms = 1000 * growth_.total("sluice_executor_queue_wait_seconds", own).mean(),
        .run_ms = 1000 * runs.mean(),
        .waiting = subject.waiting()};
    for (const auto& [outcome, rate] : refusals_of(subject)) {
        rates.refused += rate;
    }
    return rates;
}

snapshot::executor_view sample_span::view_of(const executor& subject, const router& routes) const {
    constexpr std::size_t max_jobs = 64;
    const executor_activity now = activity_of(subject, max_jobs);
    snapshot::executor_view view{.name = subject.name(),
                                 .backend = now.backend,
                                 .has_worker_processes = now.is_remote,
                                 .workers = worker_count(subject) == SIZE_MAX ? 0 : worker_count(subject),
                                 .rates = rates_of(subject),
                                 .refusals = refusals_of(subject)};
    if (const metric_reading batches =
            growth_.total("sluice_executor_batch_size", {{"executor", subject.name()}});
        batches.value > 0) {
        view.batch_size = batches.mean();
    }
    for (const running_job& each : now.running) {
        const std::chrono::duration<double, std::milli> time = last_->time - each.started;
        view.running.push_back({describe_job(each.kind, routes), std::max(time.count(), 0.0)});
    }
    return view;
}

std::vector<snapshot::traffic> sample_span::routes() const {
    constexpr std::size_t max_routes = 100;
    std::map<std::string, std::pair<metric_reading, double>> times_and_errors;
    growth_.for_each(
        "sluice_request_duration_seconds", [&](std::string_view labels, const metric_reading& times) {
            const std::string pattern = label_value(labels, "route");
            if (times.value > 0 && !pattern.starts_with(dashboard_path)) {
                auto& [all, errors] =
                    times_and_errors[pattern.empty() ? name_of_route(nullptr)
                                                     : label_value(labels, "method") + ' ' + pattern];
                all.add(times);
                errors += label_value(labels, "status").starts_with('5') ? times.value : 0;
            }
        });
    std::vector<snapshot::traffic> all;
    all.reserve(times_and_errors.size());
    for (const auto& [name, each] : times_and_errors) {
        all.push_back(traffic_of(name, each.first, each.first.value, each.second, seconds_));
    }
    std::ranges::sort(all, std::greater{}, &snapshot::traffic::rate);
    all.resize(std::min(all.size(), max_routes));
    return all;
}

std::vector<snapshot::traffic> sample_span::upstreams() const {
    std::vector<snapshot::traffic> all;
    for (const auto& [name, times] : growth_.by("sluice_upstream_attempt_seconds", "upstream")) {
        double attempts = 0;
        double errors = 0;
        for (const auto& [outcome, count] :
             growth_.by("sluice_upstream_attempts_total", "outcome", {{"upstream", name}})) {
            attempts += count.value;
            errors += outcome == "2xx" || outcome == "3xx" || outcome == "4xx" || outcome == "cancelled"
                          ? 0
                          : count.value;
        }
        all.push_back(traffic_of(name, times, attempts, errors, seconds_));
    }
    return all;
}

std::vector<snapshot::cache_view> sample_span::caches() const {
    std::vector<snapshot::cache_view> all;
    for (const auto& each : growth_.by("sluice_cache_saved_seconds_total", "route")) {
        const auto rate_of = [&](const char* result) {
            return growth_.total("sluice_cache_requests_total", {{"route", each.first}, {"result", result}})
                       .value /
                   seconds_;
        };
        all.push_back({each.first, rate_of("hit"), rate_of("miss"), rate_of("shared"), rate_of("stale"),
                       each.second.value / seconds_});
    }
    return all;
}

std::optional<snapshot::jobs_view> sample_span::jobs() const {
    if (latest().by("sluice_background_jobs_queued", "").empty()) {
        return std::nullopt;
    }
    snapshot::jobs_view view{.queued = latest().total("sluice_background_jobs_queued").value,
                             .running = latest().total("sluice_background_jobs_running").value,
                             .stored = latest().total("sluice_background_jobs_stored").value};
    for (const auto& [state, jobs] : growth_.by("sluice_background_jobs_finished_total", "state")) {
        view.finished[state] = jobs.value / seconds_;
    }
    return view;
}

}  // namespace sluice::detail
