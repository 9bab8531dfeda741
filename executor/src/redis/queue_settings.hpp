#pragma once

#include <chrono>
#include <string>

#include <sluice/executor/backend.hpp>

namespace sluice::detail::redis {

/// Of a job's fields and bytes together. A worker rejects any other.
inline constexpr std::string_view job_format_version = "1";

struct server_address {
    bool secure = false;
    std::string user{};
    std::string password{};
    std::string host = "127.0.0.1";
    std::uint16_t port = 6379;
    std::string database{};
};

/// What both ends of one executor's queue in Redis are told.
struct queue_settings {
    /// Leaves mistakes for the settings' `check()`.
    explicit queue_settings(const backend_setup& setup);

    std::string executor;
    async::logger log;
    std::size_t threads;
    server_address server;
    std::string ca_file;
    /// What every key begins with.
    std::string base;
    std::chrono::milliseconds lease;
    int max_attempts;
    std::size_t max_job_bytes;
    std::string fallback;
};

/// Different for each process, and each call.
[[nodiscard]] std::string unique_name();

}  // namespace sluice::detail::redis
