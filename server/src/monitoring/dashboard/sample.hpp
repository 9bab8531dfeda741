#pragma once

#include <chrono>
#include <map>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/metrics/detail/metric_readings.hpp>
#include <sluice/server/snapshot.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail {

/// An app's counters at one moment.
struct counter_sample {
    /// Of the metrics, it has those whose names begin with `prefix`.
    counter_sample(const service& served, const executor_set& executors, std::string_view prefix,
                   async::time_point now);

    async::time_point time;
    metric_readings metrics;
    std::map<const executor*, async::duration> work_done;
    double cpu_seconds;
};

/// What has happened between two samples. It must not outlive them.
class sample_span {
public:
    sample_span(const counter_sample& first, const counter_sample& last);

    [[nodiscard]] double seconds() const noexcept { return seconds_; }
    [[nodiscard]] async::time_point end() const noexcept { return last_->time; }
    [[nodiscard]] const metric_readings& growth() const noexcept { return growth_; }
    [[nodiscard]] const metric_readings& latest() const noexcept { return last_->metrics; }
    [[nodiscard]] double cpus_used() const noexcept {
        return (last_->cpu_seconds - first_->cpu_seconds) / seconds_;
    }

    [[nodiscard]] snapshot::executor_rates rates_of(const executor& subject) const;
    /// All but its history, clients and routes.
    [[nodiscard]] snapshot::executor_view view_of(const executor& subject, const router& routes) const;
    /// The rates of a counter that are not zero, by the values of one label.
    [[nodiscard]] std::map<std::string, double> rates_by(std::string_view metric, std::string_view label,
                                                         const metric_labels& where = {}) const;
    /// Rates, by the outcomes of `sluice_upstream_attempts_total`.
    [[nodiscard]] std::map<std::string, double> failed_calls(const std::string& upstream) const;
    [[nodiscard]] std::vector<snapshot::traffic> upstreams() const;
    [[nodiscard]] std::optional<snapshot::jobs_view> jobs() const;
    [[nodiscard]] std::vector<snapshot::cache_view> caches() const;

private:
    [[nodiscard]] std::map<std::string, double> refusals_of(const executor& subject) const;

    const counter_sample* first_;
    const counter_sample* last_;
    metric_readings growth_;
    double seconds_;
};

inline constexpr std::string_view dashboard_path = "/_sluice";
/// Of each executor's running jobs, the oldest.
inline constexpr std::size_t max_jobs_watched = 64;

/// Null if it has none.
[[nodiscard]] const route* route_of(const running_job& job, const router& routes);
[[nodiscard]] std::string describe_job(const running_job& job, const router& routes);

}  // namespace sluice::detail
