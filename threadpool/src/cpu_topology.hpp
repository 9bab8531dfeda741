#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace sluice::threadpool::detail {

/// How many physical cores of the fastest kind there are among `cpus`, by the files in `sys` under `root`.
/// A CPU of which they say nothing is a core of its own.
[[nodiscard]] std::size_t count_performance_cores(const std::filesystem::path& root,
                                                  const std::vector<int>& cpus);

}  // namespace sluice::threadpool::detail
