#pragma once

#include <atomic>
#include <chrono>

#include <sluice/async/timer.hpp>
#include <sluice/executor/detail/job.hpp>

namespace sluice::detail {

/// Lets the brief jobs of one home return together. Waking the home for each would cost more than such
/// a job does. So once one has come home while others are away, those wait for the last to end, or for a
/// timer if that turns out to be slow.
/// It belongs to the home's thread, and must outlive the jobs.
class convoy {
public:
    /// A job that usually takes less than this is brief.
    static constexpr std::chrono::microseconds brief{50};
    static constexpr std::chrono::milliseconds longest_wait{1};

    explicit convoy(async::io_context& home);

private:
    friend job;

    void expect_one() noexcept { ++away_; }
    /// From any thread. False if the job has to go home by itself.
    bool try_join(job& ended) noexcept;
    /// Brings home those that have joined.
    void collect();
    void close();
    void bring_home(async::detail::queued_job* newest) noexcept;

    async::io_context* home_;
    std::atomic<std::size_t> away_{0};
    std::atomic<async::detail::queued_job*> joined_;  // Newest first. Closed unless the timer is set.
    async::timer timer_;
};

}  // namespace sluice::detail
