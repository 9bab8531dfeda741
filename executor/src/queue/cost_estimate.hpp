#pragma once

#include <array>
#include <chrono>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// What one kind of job has cost lately.
class cost_estimate {
public:
    /// How often a kind that seems too slow for its deadline is tried anyway.
    static constexpr std::chrono::seconds probe_interval{1};

    /// What the next job will probably take: a median, which an outlier does not move. Zero until known.
    [[nodiscard]] async::duration typical() const noexcept { return typical_; }
    /// What each of many jobs will take, outliers included.
    [[nodiscard]] async::duration mean() const noexcept { return mean_; }

    void learn(async::duration cost) noexcept;
    /// Forgets all that came before.
    void start_over(async::duration cost) noexcept;

    /// True at most once in each interval.
    [[nodiscard]] bool take_probe(async::time_point now) noexcept;
    void put_off_probe(async::time_point now) noexcept { next_probe_ = now + probe_interval; }

private:
    std::array<async::duration, 5> recent_{};
    std::size_t learnt_ = 0;
    async::duration mean_{};
    async::duration typical_{};
    async::time_point next_probe_;
};

}  // namespace sluice::detail
