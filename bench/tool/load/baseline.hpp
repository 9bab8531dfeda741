#pragma once

#include "load/summary.hpp"

namespace sluice::bench {

/// Reads what `run --json` has printed. Throws `config_error`, also if it has none of the scenario's routes.
[[nodiscard]] run_summary read_baseline(const std::string& file, const scenario& plan);

/// Adds the regressions that are beyond the noise, and warnings for what cannot be compared.
void compare_with_baseline(run_summary& present, const run_summary& baseline);

}  // namespace sluice::bench
