#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>

#include <sluice/executor/ticket.hpp>

#include "queue/job_record.hpp"

namespace sluice::detail {

/// An executor's bounds, with their defaults.
struct admission_limits {
    std::size_t max_queue = 1024;
    std::size_t max_queue_bytes = std::size_t{256} << 20U;
    async::duration timeout{};  // Zero means no deadline.
};

/// The waiting jobs that can use each other's tickets, because the backend treats those tickets alike.
struct lane {
    struct key_type {
        /// Counts the backends that the executor has had.
        std::size_t generation;
        std::optional<std::uint64_t> affinity;
        /// Set if the backend runs each job on the thread that submits it.
        const async::io_context* origin;

        auto operator<=>(const key_type&) const = default;
    };

    struct level_queue {
        job_list jobs;  // Oldest first.
        /// Those that the backend holds. There is at least one for each job, unless the backend is remote.
        std::size_t tickets = 0;
    };

    [[nodiscard]] level_queue& at(priority level) noexcept { return levels[static_cast<std::size_t>(level)]; }

    key_type key{};
    std::array<level_queue, priority_count> levels;
};

struct admission {
    std::optional<job_outcome> refusal{};
    /// For the caller to give to the backend. Empty if the backend holds a spare one, or is remote.
    std::optional<ticket> turn{};
};

/// The only record of an executor's waiting jobs. It decides which jobs get in (admission.cpp) and which one
/// a ticket runs. Safe from any thread. A member that takes a `queue_lock` needs the mutex to be held; the
/// others wait for it. Tickets share the ownership, as they may outlive the executor.
class job_queue : public std::enable_shared_from_this<job_queue> {
public:
    [[nodiscard]] queue_lock lock() { return queue_lock{mutex_}; }
    [[nodiscard]] queue_lock lock_or_retry(queue_mutex::waiter& caller) noexcept {
        return mutex_.lock_or_retry(caller);
    }

    /// Queues the job, or says why not. Jobs that it displaces are added to `shed`.
    [[nodiscard]] admission admit(const queue_lock&, job_record& job, ended_jobs& shed);
    /// Takes out a job that has ended without running.
    void remove(const queue_lock&, job_record& job) noexcept;
    /// Ends a running job, and learns from its cost.
    void finish(const queue_lock&, job_record& job) noexcept;

    /// Starts the next job of the lane and level, for the caller to run. Null if none is waiting.
    [[nodiscard]] job_record* redeem_ticket(lane& from, priority level) noexcept;
    /// Sheds a job if too few tickets are left.
    void drop_ticket(lane& from, priority level) noexcept;
    /// Starts the job that a worker process has chosen. False if it has ended.
    [[nodiscard]] bool start_remote(job_record& job) noexcept;

    void set_limits(const admission_limits& limits);
    /// Sends later jobs to `next`, or sheds them if it is null.
    void set_backend(std::shared_ptr<installed_backend> next);

    // These take no lock.
    [[nodiscard]] std::size_t waiting_jobs() const noexcept { return gauges_.waiting_jobs; }
    [[nodiscard]] std::size_t waiting_bytes() const noexcept { return gauges_.waiting_bytes; }
    [[nodiscard]] std::size_t running_jobs() const noexcept { return gauges_.running_jobs; }
    /// The backend's concurrency when a job last arrived.
    [[nodiscard]] std::size_t workers() const noexcept { return gauges_.workers; }

private:
    [[nodiscard]] std::optional<job_outcome> lack_of_room(const job_record& job,
                                                          priority from) const noexcept;
    [[nodiscard]] bool can_finish_in_time(job_record& job) const noexcept;
    bool shed_one_below(priority level, ended_jobs& shed) noexcept;
    [[nodiscard]] bool holds_too_many_tickets(priority level) const noexcept;
    [[nodiscard]] bool needs_ticket(lane& target, priority level) const noexcept;

    [[nodiscard]] lane& lane_for(const job_record& job);
    void erase_if_unused(lane& candidate) noexcept;
    void return_ticket(lane& from, priority level) noexcept;
    void enqueue(job_record& job, lane& target) noexcept;
    void dequeue(job_record& job) noexcept;
    bool try_start(job_record& job, async::duration expected_cost, ended_jobs& expired) noexcept;
    void shed_job(job_record& job, ended_jobs& shed) noexcept;
    /// The waiting jobs of that level and all higher ones.
    [[nodiscard]] load waiting(priority from = priority::lowest) const noexcept;
    void update_gauges() noexcept;

    queue_mutex mutex_;
    admission_limits limits_;
    std::shared_ptr<installed_backend> backend_;
    std::size_t generation_ = 0;
    std::map<lane::key_type, lane> lanes_;
    std::map<job_kind, cost_estimate> estimates_;

    // Totals over the lanes.
    std::array<load, priority_count> waiting_{};
    std::array<std::size_t, priority_count> tickets_{};  // Only those of the present backend.
    load running_;
    struct {
        std::atomic<std::size_t> waiting_jobs{0};
        std::atomic<std::size_t> waiting_bytes{0};
        std::atomic<std::size_t> running_jobs{0};
        std::atomic<std::size_t> workers{0};
    } gauges_;
};

}  // namespace sluice::detail
