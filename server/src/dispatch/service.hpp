#pragma once

#include <sluice/async/logger.hpp>
#include <sluice/metrics/metrics.hpp>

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
    mutable body_totals bodies{};
    /// Whether the metrics are worth waking an idle thread for.
    std::atomic<bool> metrics_are_read{false};

    /// Says how much of a body its holder has waiting. False if there is no room for that.
    bool count_unread(byte_reservation& held, std::size_t size) const noexcept {
        return held.resize(size, bodies.unread, bounds.total_unread_bytes);
    }
};

}  // namespace sluice::detail
