#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "load/summary.hpp"

// The described structs are the format of `--json`: a later version may add members, but changes none.

namespace sluice::bench {

/// The loads of a sweep, as shares of the greatest capacity that any candidate has.
inline constexpr std::array load_shares{0.2, 0.4, 0.6, 0.75, 0.9, 1.1, 1.5};
/// The index of the load at which latencies are compared: busy, but not overloaded.
inline constexpr std::size_t busy_load = 3;

/// One candidate under one load, once.
struct trial {
    figures heavy{};
    figures light{};
    /// Means over the jobs that ran, if the server has metrics.
    std::optional<double> queue_wait_ms{};
    std::optional<double> run_ms{};
    bool fell_behind = false;

    /// Capped at the achieved rate: a short trial can end with a growing queue, whose goodput would not last.
    [[nodiscard]] double lasting_goodput() const noexcept {
        return std::min(heavy.goodput, heavy.achieved_rate);
    }
};
BOOST_DESCRIBE_STRUCT(trial, (), (heavy, light, queue_wait_ms, run_ms, fell_behind))

using sweep = std::vector<trial>;

/// How a figure came out over the repeats.
struct spread {
    double least = 0;
    double median = 0;
    double most = 0;
};

struct candidate {
    std::string backend;
    std::size_t threads = 1;
    /// The most heavy requests that it finished in a second, however late.
    double capacity = 0;
    /// One for each repeat.
    std::vector<sweep> sweeps{};
    /// Further settings, each as in "key=value".
    std::vector<std::string> settings{};
    /// How many of those differ from what the program has now.
    std::size_t changed_settings = 0;
    /// Whether a route has a priority that this backend ignores.
    bool ignores_priorities = false;

    [[nodiscard]] std::string name() const {
        std::string text = backend + ", " + std::to_string(threads) + (threads == 1 ? " thread" : " threads");
        for (const std::string& each : settings) {
            text += ", " + each.substr(each.rfind('.', each.find('=')) + 1);
        }
        return text;
    }

    template <class Figure>
    [[nodiscard]] spread over_repeats(Figure figure_of_sweep) const {
        std::vector<double> values(sweeps.size());
        std::ranges::transform(sweeps, values.begin(), figure_of_sweep);
        std::ranges::sort(values);
        return {values.front(), (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2,
                values.back()};
    }
};
BOOST_DESCRIBE_STRUCT(candidate, (),
                      (backend, threads, capacity, sweeps, settings, changed_settings, ignores_priorities))

struct recommendation {
    /// An index into the candidates.
    std::size_t choice = 0;
    /// The candidates that could not be told apart from `choice`.
    std::vector<std::size_t> ties{};
    std::vector<std::string> reasons{};
    std::string toml{};
};
BOOST_DESCRIBE_STRUCT(recommendation, (), (choice, ties, reasons, toml))

struct comparison {
    int format_version = results_format_version;
    std::vector<std::string> command{};
    std::string executor = "default";
    std::string machine{};
    /// The program's settings, without the backend and the thread count.
    std::string settings{};
    /// Heavy requests in a second, one for each trial of a sweep.
    std::vector<double> loads{};
    std::vector<candidate> candidates{};
    bool interrupted = false;
    std::vector<std::string> warnings{};
    recommendation advice{};
    /// What the program has without the comparison.
    std::string present_backend{};
    bool honours_priorities_now = false;
};
BOOST_DESCRIBE_STRUCT(comparison, (),
                      (format_version, command, executor, machine, settings, loads, candidates, interrupted,
                       warnings, advice, present_backend, honours_priorities_now))

}  // namespace sluice::bench
