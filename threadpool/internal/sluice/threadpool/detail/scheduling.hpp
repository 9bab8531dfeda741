#pragma once

#include <chrono>
#include <ctime>

#include <sys/types.h>

namespace sluice::threadpool::detail {

/// Asks for short time slices, with which the calling thread takes the CPU from a busy one as soon as it
/// wakes. Linux ignores the request before version 6.12.
void request_short_slices() noexcept;

/// The CPU time of the calling thread, or by another of the kernel's CPU clocks.
[[nodiscard]] std::chrono::nanoseconds cpu_time(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) noexcept;

/// The CPU clock of a thread of this process, as pthread_getcpuclockid(3) makes it. That needs a `pthread_t`,
/// and cannot ask for user time.
[[nodiscard]] constexpr clockid_t cpu_clock_of(pid_t thread, bool only_user_time = false) noexcept {
    constexpr unsigned of_one_thread = 4;
    return static_cast<clockid_t>((~static_cast<unsigned>(thread) << 3U) | of_one_thread |
                                  (only_user_time ? 1U : 2U));
}

/// The time between two ticks of the scheduler, but at least a millisecond.
[[nodiscard]] std::chrono::nanoseconds scheduler_tick() noexcept;

/// Gives the CPU to a waiting thread if the caller's time slice is used up. Linux otherwise notices that only
/// at its next tick, which can be 4 ms away.
void yield_if_slice_is_over() noexcept;

/// A priority low enough for an I/O thread to come first, and high enough to get a fair part of a CPU beside
/// other programs.
[[nodiscard]] int nice_below_io_threads() noexcept;

}  // namespace sluice::threadpool::detail
