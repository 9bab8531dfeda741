#pragma once

#include <set>

#include "monitoring/dashboard/diagnosis.hpp"

// In the order in which they are called, which puts causes before their effects.

namespace sluice::detail {

/// Light routes that hold their I/O thread or have had to leave it, and I/O threads that are late.
void find_slow_loops(diagnosis& found, const service& served, const sample_span& recent);

/// A failed reload, the CPU limit, and limits on memory and connections.
void find_process_trouble(diagnosis& found, const metric_readings& latest, const metric_readings& growth);

/// A store that is full or unusable, and background jobs that fail or pile up.
void find_job_trouble(diagnosis& found, const metric_readings& latest, const metric_readings& growth);

void find_failing_upstreams(diagnosis& found, const service& served, const sample_span& recent);

/// Workers that are lost, stuck or overloaded.
class executor_findings {
public:
    /// `cpus_used` is that of the last few seconds.
    void find(diagnosis& found, const service& served, const executor_set& executors,
              const sample_span& recent, double cpus_used);

private:
    /// When the jobs began that were stuck the last time. They stay so, whatever is learnt meanwhile.
    std::set<async::time_point> stuck_;
};

/// Requests that have had no answer for far longer than usual, unless a finding names what they wait for.
void find_hanging_requests(diagnosis& found, const service& served, const sample_span& recent);

/// Reports the failures that nothing above has explained.
void find_failing_routes(diagnosis& found);

}  // namespace sluice::detail
