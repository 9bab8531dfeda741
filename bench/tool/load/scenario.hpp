#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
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
    static constexpr double min_rate = 1e-6;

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

    /// If there are any, requests take them in turn, in place of `path` and `body`.
    std::vector<std::string> paths{};
    std::shared_ptr<const std::vector<std::string>> bodies{};
    /// Who sends it, and from where. Both are empty unless the scenario has clients.
    std::string client{};
    std::string address{};

    [[nodiscard]] bool varies() const noexcept { return !paths.empty() || bodies; }
    [[nodiscard]] std::string_view path_of(std::size_t number) const noexcept {
        return paths.empty() ? path : paths[number % paths.size()];
    }
    [[nodiscard]] std::string_view body_of(std::size_t number) const noexcept {
        return bodies ? (*bodies)[number % bodies->size()] : body;
    }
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
    /// With clients, each has its own copy of the routes that it asks for.
    std::vector<route_load> routes{};
    bool http2 = false;

    /// Throws `config_error`, which names each key that is wrong.
    [[nodiscard]] static scenario read(const options& given, bool needs_url);
};

}  // namespace sluice::bench
