#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// How many calls an upstream gets at once. One that takes all calls and queues them itself would hide its
/// overload from the queue in front of it, and answer every call too late. So while it keeps answering fewer
/// calls than are made, and far later than usual, it gets only as many as keep it busy. The rest wait here,
/// where the rule against overload applies. It has no clock, lock or thread.
class concurrency_limiter {
public:
    enum class ending : std::uint8_t {
        answered,
        failed,  ///< With an error that says nothing of how long the work takes.
        lost,    ///< It timed out, or was given up.
    };

    /// For each call, whether or not it is ever sent. `has_to_wait` if no slot is free.
    void on_call(async::time_point now, bool has_to_wait) noexcept;
    void on_end(async::time_point sent, async::time_point now, ending how) noexcept;

    /// Nothing unless the upstream is overloaded.
    [[nodiscard]] std::optional<std::size_t> limit() const noexcept { return limit_; }

private:
    struct round {
        async::time_point began{};
        double calls = 0;
        double ends = 0;
        double lost = 0;
        // Of those that were answered or lost, in seconds.
        double timed = 0;
        double time = 0;
        bool had_to_wait = false;

        [[nodiscard]] bool is_answering() const noexcept { return lost * 2 < ends; }
    };

    void learn_usual_time(double seconds, async::time_point now) noexcept;
    /// False if the round must go on, as chance could explain what it has seen.
    [[nodiscard]] bool look_for_overload(double length) noexcept;
    [[nodiscard]] bool is_late() const noexcept;
    void adjust_limit() noexcept;
    /// The limit at which calls take twice their usual time, at the best rate of late.
    [[nodiscard]] std::size_t enough() const noexcept;

    std::optional<std::size_t> limit_;
    round round_;
    int rounds_behind_ = 0;
    async::time_point last_wait_;
    double best_rate_ = 0;
    /// The time that calls took in the last round, if the limit was halved for it.
    std::optional<double> time_before_cut_;

    /// What a call takes without waiting at the upstream: the lowest mean of a group of answers.
    std::optional<double> usual_time_;
    async::time_point usual_since_;
    double group_time_ = 0;
    std::uint64_t answers_ = 0;
};

}  // namespace sluice::detail
