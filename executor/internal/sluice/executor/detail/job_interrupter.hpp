#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include <sys/types.h>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/thread_role.hpp>

namespace sluice::detail {

/// The CPU time of a thread that a timer can count, without its signal ever making a system call fail.
enum class safe_clock : std::uint8_t {
    none,
    /// The timer fires in the scheduler's tick. So it must count only the ticks that come outside the kernel.
    user_time,
    /// The timer fires only as the thread leaves the kernel: `CONFIG_POSIX_CPU_TIMERS_TASK_WORK`.
    all_time,
};

/// `machine` and `release` are those of uname(2). `has_tickless_cpus` stands for `nohz_full`.
[[nodiscard]] safe_clock safe_clock_for(std::string_view machine, std::string_view release,
                                        bool has_tickless_cpus);
[[nodiscard]] safe_clock safe_clock_of_this_kernel();

/// While it is on, it interrupts each worker that computes, at every tick of the scheduler. For that it takes
/// a signal that the application does not handle. Safe from any thread but an I/O thread.
class job_interrupter : public std::enable_shared_from_this<job_interrupter> {
public:
    class target {
    public:
        /// Called in a signal handler, on the job's thread.
        virtual void on_interrupt() noexcept = 0;

    protected:
        ~target() = default;
    };

    /// Sends the calling thread's interruptions to a target, or nowhere, for as long as it lives.
    class scope {
    public:
        explicit scope(target* job) noexcept;
        ~scope();
        scope(const scope&) = delete;
        scope& operator=(const scope&) = delete;

    private:
        target* outer_;
    };

    explicit job_interrupter(safe_clock clock) noexcept : clock_{clock} {}

    /// Whether the calling thread's interruptions have a target.
    [[nodiscard]] static bool has_target() noexcept;
    /// Interrupts the calling thread without a signal.
    static void interrupt_here() noexcept;

    /// The calling thread can be interrupted from now on, until it ends. Cheap if it has been added before.
    void add_this_thread();
    /// It may be on already: if the application has taken the signal since, it moves to another.
    void turn_on() noexcept;
    /// Gives the signal back.
    void turn_off() noexcept;
    /// It stays off if the kernel has no safe clock, or no signal is free.
    [[nodiscard]] bool is_on() const noexcept { return signal_.load(std::memory_order_relaxed) != 0; }

private:
    struct membership;

    [[nodiscard]] std::optional<timer_t> start_timer(pid_t thread) const noexcept;
    void release() noexcept;

    const safe_clock clock_;
    std::atomic<int> signal_{0};
    async::detail::checked_mutex mutex_;
    std::map<pid_t, std::optional<timer_t>> timers_;  // By thread.
};

}  // namespace sluice::detail
