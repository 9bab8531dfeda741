#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <random>

namespace sluice::bench {

/// When the requests of one route are due, counted from the start. A seed gives the same times everywhere.
class arrivals {
public:
    arrivals(double rate, bool poisson, std::uint64_t seed) : rate_{rate}, poisson_{poisson}, random_{seed} {
        // Evenly spaced routes start at a random phase, or routes with related rates would always coincide.
        position_ = poisson ? exponential() : uniform();
    }

    [[nodiscard]] std::chrono::nanoseconds next() const noexcept {
        constexpr double never_s = 1e9;
        return std::chrono::nanoseconds{std::llround(std::fmin(position_ / rate_, never_s) * 1e9)};
    }
    void advance() { position_ += poisson_ ? exponential() : 1; }

private:
    double uniform() { return std::ldexp(static_cast<double>(random_() >> 11U), -53); }
    double exponential() { return -std::log1p(-uniform()); }

    double rate_;
    bool poisson_;
    std::mt19937_64 random_;
    double position_ = 0;  // In mean intervals.
};

}  // namespace sluice::bench
