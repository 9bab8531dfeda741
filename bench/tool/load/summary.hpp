#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <boost/describe/class.hpp>

#include "load/generator.hpp"

// These structs are the format of `--json`: a later version may add members, but changes none.

namespace sluice::bench {

inline constexpr int results_format_version = 1;

struct percentiles {
    double p50 = 0;
    double p90 = 0;
    double p99 = 0;
    double p999 = 0;
    double max = 0;
};
BOOST_DESCRIBE_STRUCT(percentiles, (), (p50, p90, p99, p999, max))

/// Rates are for each second.
struct figures {
    std::uint64_t requests = 0;
    std::uint64_t failed = 0;
    double offered_rate = 0;
    double achieved_rate = 0;
    double goodput = 0;
    /// The latency of successes, and of other responses. Each is empty if there were none.
    std::optional<percentiles> latency_ms{};
    std::optional<percentiles> refusal_latency_ms{};
    std::map<std::string, std::uint64_t> outcomes{};
};
BOOST_DESCRIBE_STRUCT(figures, (),
                      (requests, failed, offered_rate, achieved_rate, goodput, latency_ms, refusal_latency_ms,
                       outcomes))

/// The least and the most of a percentile, over the five slices of a run.
struct latency_range {
    double least = 0;
    double most = 0;
};
BOOST_DESCRIBE_STRUCT(latency_range, (), (least, most))

struct latency_noise {
    latency_range p50{};
    latency_range p99{};
};
BOOST_DESCRIBE_STRUCT(latency_noise, (), (p50, p99))

struct run_summary : figures {
    int format_version = results_format_version;
    double duration_s = 0;
    bool interrupted = false;
    std::map<std::string, figures> routes;
    std::size_t connections = 0;
    double send_lag_p99_ms = 0;
    bool fell_behind = false;
    std::vector<std::string> warnings;
    std::vector<std::string> broken_thresholds;
    std::map<std::string, figures> clients{};
    /// By route.
    std::map<std::string, latency_noise> noise_ms{};
    std::vector<std::string> regressions{};
};
BOOST_DESCRIBE_STRUCT(run_summary, (figures),
                      (format_version, duration_s, interrupted, routes, connections, send_lag_p99_ms,
                       fell_behind, warnings, broken_thresholds, clients, noise_ms, regressions))

/// Of several routes together.
[[nodiscard]] figures figures_of(std::span<const tally> routes, seconds duration);
[[nodiscard]] run_summary summarise(const scenario& plan, const measurement& measured);
/// For people.
[[nodiscard]] std::string to_text(const scenario& plan, const run_summary& summary);
/// As in "1,990 × 200, 10 × timeout".
[[nodiscard]] std::string outcomes_text(const figures& counted);

}  // namespace sluice::bench
