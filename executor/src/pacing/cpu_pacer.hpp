#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/async/logger.hpp>
#include <sluice/executor/detail/cost_estimate.hpp>
#include <sluice/executor/detail/job_interrupter.hpp>
#include <sluice/executor/detail/job_options.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

#include "pacing/cpu_budget.hpp"
#include "pacing/cpu_turns.hpp"

namespace sluice::detail {

/// Has the workers of all of an app's executors pause, so that they do not use up a container's CPU quota:
/// the kernel would stop the I/O threads with them. Where it may take a signal, they pause inside jobs, by
/// `cpu_turns`. Otherwise they pause between jobs, by `cpu_budget`. Not for I/O threads, as its members may
/// block.
class cpu_pacer {
public:
    /// Jobs that usually take less than this are not measured one by one.
    static constexpr std::chrono::microseconds short_job{100};

    /// A job's permission to start.
    struct permit {
        async::duration paused{};
        async::time_point expected_end{};
        /// The thread's CPU time as the job began, and as its present turn did.
        async::duration thread_time{};
        async::duration turn_began{};
        /// Set if the job pauses inside. It uses `unpaused` of CPU time before it first does.
        std::optional<cpu_turns::turn> turn{};
        async::duration unpaused{};
    };

    /// For as long as it lives, the calling thread's job pauses whenever the limit needs that.
    class running_job final : private job_interrupter::target {
    public:
        /// `given` may be empty. The pauses are added to `total`.
        running_job(cpu_pacer& pacer, permit& given, std::atomic<async::duration::rep>& total) noexcept;

    private:
        void on_interrupt() noexcept override;

        cpu_pacer* pacer_;
        permit* permit_;
        std::atomic<async::duration::rep>* total_;
        job_interrupter::scope interruptible_{this};
    };

    explicit cpu_pacer(async::logger log,
                       threadpool::detail::cpu_cgroups groups = threadpool::detail::cpu_cgroups{});

    /// These four never wait for a lock.
    [[nodiscard]] bool has_limit() const noexcept { return has_limit_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool may_interrupt() const noexcept {
        return may_interrupt_.load(std::memory_order_acquire);
    }
    [[nodiscard]] bool pauses_inside() const noexcept { return may_interrupt() && interrupter_->is_on(); }
    [[nodiscard]] const threadpool::detail::cpu_cgroups& groups() const noexcept { return groups_; }

    /// Reads the limit again, at most once a second.
    void refresh(async::time_point now) noexcept {
        if (async::time_point due = next_refresh_.load(std::memory_order_relaxed);
            now >= due && next_refresh_.compare_exchange_strong(due, now + std::chrono::seconds{1})) {
            read_limit();
        }
    }

    /// Reads the limit, and holds a signal if there is one. These two are for one thread at a time.
    void interrupt_if_limited(safe_clock clock);
    void stop_interrupting() noexcept;

    /// Returns how long it has paused.
    async::duration pace_short_job();
    [[nodiscard]] permit pace(job_kind kind);
    /// `kind` is empty if no job was left to run.
    void on_finish(const permit& given, std::optional<job_kind> kind);
    /// For CPU time that a worker process has used on behalf of the calling thread.
    void count_delegated(async::duration used) noexcept;

private:
    void read_limit() noexcept;
    [[nodiscard]] async::duration process_time() const noexcept;
    [[nodiscard]] permit wait_for_budget(async::duration cost);
    [[nodiscard]] permit wait_for_turn(async::duration cost);
    /// For a worker that has joined the line. It may be in its signal handler.
    [[nodiscard]] cpu_turns::turn take_turn(async::duration expected) noexcept;
    [[nodiscard]] std::optional<permit> try_burst(async::duration cost);
    /// Calls `use` with the turns, brought up to the present. `use` must not allocate: a worker that waits
    /// for them in its signal handler may hold malloc's lock.
    template <class Use>
    auto with_turns(Use use) noexcept;
    void warn_of_long_job(async::duration cost, const threadpool::detail::cpu_limit& limit) const;

    async::logger log_;
    const threadpool::detail::cpu_cgroups groups_;
    std::atomic<bool> has_limit_{false};
    std::atomic<async::duration::rep> delegated_{0};
    std::atomic<async::time_point> next_refresh_{};
    std::atomic<async::time_point> short_jobs_pass_until_{};
    std::shared_ptr<job_interrupter> interrupter_;  // Set before `may_interrupt_` is.
    std::atomic<bool> may_interrupt_{false};

    /// Held by the one worker that is first in line. The others sleep on it, and so use no CPU time. Where
    /// workers pause inside jobs, brief jobs have the second line.
    std::array<async::detail::checked_mutex, 2> lines_;
    async::detail::checked_mutex mutex_;
    std::optional<cpu_budget> budget_;  // Set once there has been a limit.
    /// CPU time, which is far less than the run time for a job that sleeps.
    std::map<job_kind, cost_estimate> costs_;
    bool has_warned_ = false;

    std::mutex turn_line_;
    std::mutex turns_mutex_;
    cpu_turns turns_{threadpool::detail::scheduler_tick()};
};

}  // namespace sluice::detail
