#pragma once

#include <sluice/async/logger.hpp>
#include <sluice/executor/metrics.hpp>

#include "dispatch/error_answers.hpp"
#include "http/limits.hpp"
#include "routing/router.hpp"

namespace sluice::detail {

/// What an app serves. It does not change once the app has started, and every thread reads it.
struct service {
    router routes;
    limits bounds;
    async::logger log;
    mutable sluice::metrics metrics;
    error_answers errors{log};
    /// What request bodies take, over all connections.
    mutable std::atomic<std::size_t> body_memory{0};
    /// Whether the metrics are worth waking an idle thread for.
    std::atomic<bool> metrics_are_read{false};
};

}  // namespace sluice::detail
