#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>

namespace sluice::threadpool::detail {

inline constexpr std::size_t no_cpu_quota = std::numeric_limits<std::size_t>::max();

/// The tightest quota on this process's cgroups (version 1 or 2) and their ancestors, in CPUs, rounded up.
/// Reads `proc/self` and the cgroup mounts under `root`; a file that is missing or malformed sets no limit.
[[nodiscard]] std::size_t cpu_quota(const std::filesystem::path& root);

}  // namespace sluice::threadpool::detail
