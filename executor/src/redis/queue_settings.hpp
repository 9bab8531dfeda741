#pragma once

#include <chrono>
#include <string>

#include <sluice/executor/backend.hpp>
#include <sluice/executor/detail/redis_script.hpp>

namespace sluice::detail::redis {

/// Of a job's fields and bytes together. A worker rejects any other.
inline constexpr std::string_view job_format_version = "1";

/// What both ends of one executor's queue in Redis are told.
struct queue_settings : server_settings {
    /// Leaves mistakes for the settings' `check()`.
    explicit queue_settings(const backend_setup& setup);

    std::string executor;
    async::logger log;
    std::size_t threads;
    std::chrono::milliseconds lease;
    int max_attempts;
    std::size_t max_job_bytes;
    std::string fallback;
};

/// Different for each process, and each call.
[[nodiscard]] std::string unique_name();

}  // namespace sluice::detail::redis
