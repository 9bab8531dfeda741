#include "load/latencies.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sluice::bench {
namespace {

/// Buckets for each power of two, so that a bucket is narrower than a thousandth of its values.
constexpr std::uint64_t steps = 1024;

std::size_t bucket_of(std::uint64_t value) noexcept {
    const auto dropped_bits = static_cast<std::uint64_t>(std::bit_width(value / (2 * steps)));
    return dropped_bits * steps + (value >> dropped_bits);
}

std::uint64_t middle_of(std::size_t bucket) noexcept {
    const std::uint64_t dropped_bits = std::max<std::uint64_t>(bucket / steps, 1) - 1;
    return ((2 * (bucket - dropped_bits * steps) + 1) << dropped_bits) / 2;
}

}  // namespace

void latencies::add(std::chrono::nanoseconds value) {
    const std::size_t bucket =
        bucket_of(static_cast<std::uint64_t>(std::max<std::int64_t>(value.count(), 0)));
    buckets_.resize(std::max(buckets_.size(), bucket + 1));
    ++buckets_[bucket];
    ++count_;
}

void latencies::add(const latencies& others) {
    buckets_.resize(std::max(buckets_.size(), others.buckets_.size()));
    std::ranges::transform(others.buckets_, buckets_, buckets_.begin(), std::plus{});
    count_ += others.count_;
}

double latencies::quantile_ms(double share) const noexcept {
    const double rank = std::max(std::ceil(share * static_cast<double>(count_) - 1e-6), 1.0);
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
        seen += buckets_[bucket];
        if (static_cast<double>(seen) >= rank) {
            return static_cast<double>(middle_of(bucket)) / 1e6;
        }
    }
    return 0;
}

}  // namespace sluice::bench
