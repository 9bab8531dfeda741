#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <sluice/async/clock.hpp>

#include "load/latencies.hpp"
#include "load/scenario.hpp"

namespace sluice::bench {

inline constexpr std::size_t slice_count = 5;

/// What became of the requests that were due after the warm-up. A success is a status from 200 to 399.
struct tally {
    /// By status, or "timeout", "connection_error", "unsent" or "interrupted".
    std::map<std::string, std::uint64_t> outcomes;
    latencies successes;
    /// The successes again, by when they were due.
    std::array<latencies, slice_count> slices;
    latencies other_answers;
    std::uint64_t within_target = 0;
    /// The successes that came during the measured time, whenever they were due.
    std::uint64_t delivered = 0;
};

struct measurement {
    /// In the same order as the scenario's routes.
    std::vector<tally> routes;
    seconds duration{};
    /// How long after their due time requests were sent.
    latencies lag;
    std::size_t connections = 0;
    bool ran_out_of_connections = false;
    bool interrupted = false;
    std::string first_error;
};

/// Called ten times a second with the fraction of the time that has passed. False ends the run at once.
using progress_watcher = std::function<bool(double share)>;

/// Open-loop load, on the calling thread: each request is sent when it is due, without waiting for earlier
/// ones.
[[nodiscard]] measurement generate(const scenario& plan, const progress_watcher& watcher,
                                   async::manual_clock* clock = nullptr);

}  // namespace sluice::bench
