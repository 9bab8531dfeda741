#pragma once

#include <sluice/server/middleware.hpp>

namespace sluice {

/// Adds ORCA's `endpoint-load-metrics` field to each response, so that a balancer such as Envoy can send
/// heavy work where there is room. `application_utilization` is the load of the busiest executor or of the
/// CPUs, and passes 1 when work is queued.
[[nodiscard]] middleware load_metrics();

}  // namespace sluice
