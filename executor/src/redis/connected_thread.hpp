#pragma once

#include <functional>
#include <thread>

#include "redis/connection.hpp"

namespace sluice::detail::redis {

struct connected_work {
    /// Returns once it is done for good. If it throws, it is called again with a new connection.
    std::function<void(connection&, const std::stop_token&)> run;
    /// After each failure, to connect as well.
    std::function<void()> on_failure = [] {};
    /// The thread's last act, whether `run` has returned or a stop has come while Redis was away.
    std::function<void()> on_end = [] {};
};

/// Starts a thread that does the work, and reconnects with a growing pause. `settings` must outlive it.
[[nodiscard]] std::jthread start_connected(const queue_settings& settings, connected_work work);

}  // namespace sluice::detail::redis
