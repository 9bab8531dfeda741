#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <sluice/executor/options.hpp>

#include "http/limits.hpp"

namespace sluice::detail {

/// The settings that are the server's own: all but the executors' and the application's.
struct server_config {
    /// Leaves mistakes for the settings' `check()`.
    explicit server_config(const options& settings);

    std::string address;
    std::uint16_t port;
    std::size_t io_threads;
    std::string transport;
    std::chrono::milliseconds drain_grace;
    std::string log_level;
    limits bounds;
};

}  // namespace sluice::detail
