#pragma once

#include <functional>

#include "compare/comparison.hpp"

namespace sluice::bench {

/// Is told what is being done, and what share of that is over. False interrupts the experiment.
using stage_watcher = std::function<bool(const std::string& stage, double share)>;

/// Fills in `result`, which has its command, its executor and its candidates' names. An interruption leaves
/// the repeats that were whole. Throws `std::runtime_error` if a server fails.
void run_experiment(comparison& result, const scenario& plan, std::size_t repeats,
                    const stage_watcher& watcher);

}  // namespace sluice::bench
