#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/async/clock.hpp>
#include <sluice/executor/detail/cost_estimate.hpp>

namespace sluice::detail {

/// Tells whether one queue is overloaded: it is never empty, and keeps getting more than it starts. A burst
/// does not last, and callers that wait for their answers send no more than is finished. It needs no deadline
/// and no hang-up, and has no clock.
class overload_gauge {
public:
    /// What serves the queue.
    struct service {
        /// How many jobs can run at once.
        std::size_t places;
        const cost_estimate& cost;
    };

    /// `waiting` does not include the job.
    void on_arrival(async::time_point now, std::size_t waiting, const service& served_by) noexcept;
    void on_start(async::time_point now, std::size_t waiting) noexcept;
    /// The same for a job that continues a request. It is waiting work, but no new demand.
    void on_later_arrival(async::time_point now, std::size_t waiting, const service& served_by) noexcept;
    void on_later_start(async::time_point now) noexcept;
    /// For a job that has arrived and will not start, but whose loss says nothing about the queue.
    void discount() noexcept { --busy_period_.backlog; }
    /// For when the jobs that made the queue grow are no longer its own.
    void forget_growth() noexcept { busy_period_ = {last_event_}; }

    [[nodiscard]] bool is_overloaded() const noexcept { return pressure_ > 0; }
    /// Whether it is, or may turn out to be.
    [[nodiscard]] bool is_growing() const noexcept {
        return is_overloaded() || busy_period_.grown_windows > 0;
    }
    /// While it is: how many waiting jobs keep the workers busy.
    [[nodiscard]] std::size_t short_length(std::size_t places) const noexcept {
        return places + 1 + static_cast<std::size_t>(slack_);
    }

private:
    /// What has happened since the queue was last caught up, or last stopped growing.
    struct busy_period {
        async::time_point window_began{};
        /// How long the queue would be if no job left it without starting.
        double backlog = 0;
        double backlog_at_window = 0;
        std::size_t starts = 0;
        int grown_windows = 0;
        // Of the gaps between arrivals, in seconds.
        double gaps = 0;
        double gap_sum = 0;
        double gap_squares = 0;
    };

    /// How many can be served in that time.
    [[nodiscard]] double requests_in(async::duration time, const service& served_by) const noexcept;
    /// False if the queue has caught up.
    bool count_arrival(async::time_point now, std::size_t waiting, const service& served_by) noexcept;
    void judge_window(async::time_point now, std::size_t waiting, const service& served_by) noexcept;

    busy_period busy_period_;
    async::time_point last_event_;
    async::time_point last_arrival_;
    /// How long a queue that refused nothing would be, up to `max_pressure_`. The overload ends with it.
    double pressure_ = 0;
    double max_pressure_ = 0;
    double slack_ = 0;
    /// For each recent request.
    double later_jobs_ = 0;
};

}  // namespace sluice::detail
