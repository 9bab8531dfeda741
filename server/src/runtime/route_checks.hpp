#pragma once

#include <sluice/executor/detail/executor_set.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail {

/// The executors for which the route's affinity matters.
[[nodiscard]] std::vector<executor*> executors_for_affinity(const route& target,
                                                            const executor_set& executors);

/// Rejects, in `section`, the backends that cannot run their routes, and warns of options that they ignore.
void check_routes(const service& served, const executor_set& executors, const options& section,
                  const executor_set::plan& plan);

}  // namespace sluice::detail
