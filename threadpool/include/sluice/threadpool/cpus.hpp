#pragma once

#include <cstddef>
#include <vector>

namespace sluice::threadpool {

/// The CPUs in the affinity mask of the process's main thread, whichever thread asks. Ascending, never empty.
[[nodiscard]] std::vector<int> usable_cpus();

/// How many threads can run at once: the number of usable CPUs, capped by the container's CPU quota rounded
/// up. At least 1. Safe from any thread; each call reads the system's files afresh.
[[nodiscard]] std::size_t available_parallelism();

}  // namespace sluice::threadpool
