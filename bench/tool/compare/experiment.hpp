#pragma once

#include <functional>

#include "compare/comparison.hpp"

namespace sluice::bench {

/// Is told what is being done, and what share of that is over. False interrupts the experiment.
using stage_watcher = std::function<bool(const std::string& stage, double share)>;

/// It lengthens the times of `plan` if its routes are too slow for them.
/// Fills in `result`, which has its command, its executor and its candidates' names. An interruption leaves
/// the repeats that were whole. Throws `std::runtime_error` if a server fails.
void run_experiment(comparison& result, scenario& plan, std::size_t repeats, const stage_watcher& watcher);

}  // namespace sluice::bench
