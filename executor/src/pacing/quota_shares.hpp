#pragma once

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// The rest of the quota is for a rise in the I/O threads' load, and for jobs that take longer than expected.
inline constexpr double usable_share = 0.92;
/// Of the quota. Without it, a flood of light requests would starve the workers.
inline constexpr double min_worker_share = 0.25;

[[nodiscard]] inline async::duration scaled(async::duration time, double factor) noexcept {
    return std::chrono::duration_cast<async::duration>(time * factor);
}

}  // namespace sluice::detail
