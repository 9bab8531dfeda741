#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sluice/settings/options.hpp>

#include "load/url.hpp"

namespace sluice::bench {

using seconds = std::chrono::duration<double>;

/// What a route must achieve for the exit status to be 0.
struct thresholds {
    std::optional<seconds> max_p50{};
    std::optional<seconds> max_p90{};
    std::optional<seconds> max_p99{};
    std::optional<double> max_failed_percent{};
    std::optional<double> min_goodput{};
};

struct route_load {
    std::string name{};
    std::string method = "GET";
    std::string path = "/";
    /// Each as in "Name: value".
    std::vector<std::string> headers{};
    std::string body{};
    double rate = 0;
    /// A success that takes longer is no goodput.
    seconds target{1};
    /// A comparison keeps a light route's rate fixed, while it scales the other routes' rates.
    bool light = false;
    thresholds limits{};

    [[nodiscard]] std::string request_bytes(const url& server) const;
};

struct scenario {
    url server{};
    bool insecure = false;
    seconds duration{10};
    seconds warmup{0};
    seconds timeout{5};
    bool poisson = false;
    std::uint64_t seed = 1;
    std::size_t max_connections = 10'000;
    std::vector<route_load> routes{};

    /// Throws `config_error`, which names each key that is wrong.
    [[nodiscard]] static scenario read(const options& given, bool needs_url);
};

}  // namespace sluice::bench
