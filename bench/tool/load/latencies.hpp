#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace sluice::bench {

/// A histogram of durations that keeps three significant digits, in memory that grows with their logarithm.
class latencies {
public:
    void add(std::chrono::nanoseconds value);
    void add(const latencies& others);

    [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
    /// The quantile for `share`, which is from 0 to 1. Zero if the histogram is empty.
    [[nodiscard]] double quantile_ms(double share) const noexcept;

private:
    std::vector<std::uint64_t> buckets_;
    std::uint64_t count_ = 0;
};

}  // namespace sluice::bench
