#include "monitoring/dashboard/sample.hpp"

#include <algorithm>
#include <ctime>

namespace sluice::detail {

namespace {

double sum_of(const std::map<std::string, double>& rates) noexcept {
    double sum = 0;
    for (const auto& [name, rate] : rates) {
        sum += rate;
    }
    return sum;
}

}  // namespace

const route* route_of(const running_job& job, const router& routes) {
    if (!job.batch_label.empty()) {
        const auto found = std::ranges::find_if(routes.all(), [&job](const route& each) {
            return each.handler.batch && each.pattern.text() == job.batch_label;
        });
        return found == routes.all().end() ? nullptr : &*found;
    }
    // Another app may borrow the executor, and its routes have numbers of their own.
    return job.kind.route == 0 || job.kind.route > routes.all().size() ? nullptr
                                                                       : &routes.all()[job.kind.route - 1];
}

std::string describe_job(const running_job& job, const router& routes) {
    const route* const matched = route_of(job, routes);
    if (!matched) {
        return "a batch of steps, or a job outside any request";
    }
    if (!job.batch_label.empty() || job.kind.step != 0) {
        return (job.batch_label.empty() ? "a step of " : "a batch of ") + matched->name();
    }
    return (job.is_background ? "a background job of " : "") + matched->name();
}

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
    std::map<std::string, double> rates =
        rates_by("sluice_executor_jobs_total", "outcome", {{"executor", subject.name()}});
    rates.erase("ran");
    rates.erase("cancelled");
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
    return {.load = std::max(arrivals, 0.0) / seconds_,
            .goodput = std::max(runs.value - overruns, 0.0) / seconds_,
            .refused = sum_of(refusals_of(subject)),
            .capacity = work > 0 ? static_cast<double>(workers) * runs.value / work : 0,
            .wait_ms = 1000 * growth_.total("sluice_executor_queue_wait_seconds", own).mean(),
            .run_ms = 1000 * runs.mean(),
            .waiting = subject.waiting()};
}

snapshot::executor_view sample_span::view_of(const executor& subject, const router& routes) const {
    const executor_activity now = activity_of(subject, max_jobs_watched);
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
        view.running.push_back({describe_job(each, routes), std::max(time.count(), 0.0)});
    }
    return view;
}

std::map<std::string, double> sample_span::rates_by(std::string_view metric, std::string_view label,
                                                    const metric_labels& where) const {
    std::map<std::string, double> rates;
    for (const auto& [name, count] : growth_.by(metric, label, where)) {
        if (count.value > 0) {
            rates[name] = count.value / seconds_;
        }
    }
    return rates;
}

std::map<std::string, double> sample_span::failed_calls(const std::string& upstream) const {
    std::map<std::string, double> rates =
        rates_by("sluice_upstream_attempts_total", "outcome", {{"upstream", upstream}});
    for (const char* const outcome : {"2xx", "3xx", "4xx", "cancelled"}) {
        rates.erase(outcome);
    }
    return rates;
}

std::vector<snapshot::traffic> sample_span::upstreams() const {
    std::vector<snapshot::traffic> all;
    for (const auto& [name, times] : growth_.by("sluice_upstream_attempt_seconds", "upstream")) {
        std::map<std::string, double> rates =
            rates_by("sluice_upstream_attempts_total", "outcome", {{"upstream", name}});
        all.push_back({.name = name,
                       .rate = sum_of(rates),
                       .errors = sum_of(failed_calls(name)),
                       .p50_ms = 1000 * times.quantile(0.5),
                       .p99_ms = 1000 * times.quantile(0.99),
                       .refused = rates["refused"],
                       .hang_ups = rates["cancelled"] + rates["overdue"]});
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
