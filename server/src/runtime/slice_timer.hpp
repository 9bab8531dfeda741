#pragma once

#include <map>
#include <vector>

#include <sys/types.h>

#include <sluice/async/io_context.hpp>
#include <sluice/async/timer.hpp>

namespace sluice::detail {

/// Ends workers' time slices on time while more of them compute than there are CPUs. Linux does that only at
/// its tick, so a waiting worker becomes overdue, and then an I/O thread that wakes has to wait for the next
/// tick too. Reading a thread's CPU clock has the scheduler check its slice. It belongs to the loop's thread.
class slice_timer {
public:
    static constexpr std::chrono::milliseconds period{1};
    static constexpr std::chrono::milliseconds survey_period{250};

    slice_timer(async::io_context& loop, std::size_t cpus);

    /// The threads that compete for the CPUs. Empty while each has one.
    [[nodiscard]] const std::vector<pid_t>& rivals() const noexcept { return rivals_; }

private:
    void on_timer();
    void survey(async::duration elapsed);

    async::io_context* loop_;
    std::size_t cpus_;
    async::timer timer_;
    async::time_point surveyed_;
    async::duration process_time_;
    std::map<pid_t, async::duration> worker_times_;
    std::vector<pid_t> rivals_;
};

}  // namespace sluice::detail
