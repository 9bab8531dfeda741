#pragma once

#include <functional>

#include "compare/comparison.hpp"

namespace sluice::bench {

/// Called with the current stage and the fraction of it that is done. False interrupts the experiment.
using stage_watcher = std::function<bool(const std::string& stage, double share)>;

/// Fills in `result`, whose command, executor and candidate names must be set. Lengthens the warm-up and
/// duration of `plan` if its routes are too slow for them. An interruption keeps the completed repeats.
/// Throws `std::runtime_error` if a server fails.
/// A candidate with no backend, or with zero threads, gets what the program has now.
void run_experiment(comparison& result, scenario& plan, std::size_t repeats, const stage_watcher& watcher);

}  // namespace sluice::bench
