#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace sluice::threadpool::detail {

/// The number of physical cores of the fastest kind among `cpus`, from the files in `sys` under `root`. A CPU
/// without topology information counts as one core.
[[nodiscard]] std::size_t count_performance_cores(const std::filesystem::path& root,
                                                  const std::vector<int>& cpus);

}  // namespace sluice::threadpool::detail
