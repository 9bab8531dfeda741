#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include <sluice/async/detail/combining_mutex.hpp>

#include "batching/batcher.hpp"
#include "pacing/queue_pacing.hpp"
#include "queue/job_record.hpp"
#include "queue/ticket_book.hpp"

namespace sluice::detail {

using queue_lock = std::unique_lock<async::detail::combining_mutex>;

/// An executor's settings for its queue, with their defaults.
struct queue_policy {
    queue_limits limits{};
    /// The least share of the workers' time for each priority level.
    int min_share_percent = 0;
    /// Whether the workers pause to stay within a container's CPU limit.
    bool is_paced = true;
};

/// A verdict, and what the caller must do with a job that is accepted.
struct admission : verdict {
    /// To give to the backend. Empty if the backend holds a spare one, or is remote.
    std::optional<ticket> new_ticket{};
    /// Whether the job may wait for a batch to fill, before its ticket is given.
    bool may_linger = false;
    /// For a remote backend.
    remote_scheduling scheduling{};
};

/// The only record of an executor's waiting jobs. It gives its parts a clock, a mutex and a backend. Safe
/// from any thread. A member that takes a `queue_lock` needs the mutex to be held; the others wait for it
/// unless they say otherwise. Tickets share the ownership, as they may outlive the executor.
class job_queue : public std::enable_shared_from_this<job_queue> {
public:
    /// Collects the jobs that end while the mutex is held. Their completions are posted when this is
    /// destroyed, which should be after the mutex is released: posting can cost a system call.
    class ended_jobs {
    public:
        ended_jobs() = default;
        ~ended_jobs() {
            jobs_.clear_and_dispose([](queue_entry* each) { record_of(*each).post_completion(); });
        }
        ended_jobs(const ended_jobs&) = delete;
        ended_jobs& operator=(const ended_jobs&) = delete;

        void add(job_record& job) noexcept { jobs_.push_back(entry_of(job)); }

    private:
        boost::intrusive::list<queue_entry> jobs_;
    };

    explicit job_queue(std::shared_ptr<cpu_pacer> pacer) noexcept : pacing_{std::move(pacer)} {}

    [[nodiscard]] async::detail::combining_mutex& mutex() noexcept { return mutex_; }

    /// Unless it does, background jobs use the regular workers. Set before the first of them.
    std::atomic<bool> serves_requests{true};
    /// Whether a request has ever been pinned to its workers.
    std::atomic<bool> has_pinned{false};

    // For a job's origin.

    /// Jobs that the new one displaces are added to `shed`.
    [[nodiscard]] admission admit(const queue_lock&, job_record& job, ended_jobs& shed);
    /// Gives nothing if the mutex is busy.
    [[nodiscard]] std::optional<job_outcome> refusal_in_advance(const job_options& options,
                                                                const async::io_context& origin);
    /// As `admission_policy::judge_ahead`. If the mutex is busy, the request gets in, and the next one finds
    /// less room.
    [[nodiscard]] std::optional<job_outcome> judge_ahead(const job_options& options,
                                                         const async::io_context& origin);
    /// False if the mutex is busy.
    [[nodiscard]] bool has_other_route_waiting(std::uintptr_t route);
    /// Takes out a job that has ended without running.
    void remove(const queue_lock&, job_record& job) noexcept;

    /// Sends later jobs to `next`, which may be the present backend. If it is null, they are shed. Waiting
    /// jobs move there too if it has a local queue, and the caller must then submit their tickets.
    [[nodiscard]] ticket_batch configure(const queue_policy& settings,
                                         std::shared_ptr<installed_backend> next);
    [[nodiscard]] executor_activity activity(std::size_t max_jobs);

    // For a backend's threads: running.cpp.

    /// Runs the next waiting job of the lane and level, if there is one.
    void run_ticket(lane& from, priority level) noexcept;
    /// Sheds a job if too few tickets are left. It does not wait for the mutex.
    void drop_ticket(lane& from, priority level) noexcept;
    /// Starts the job that a worker process has chosen. False if it has ended.
    [[nodiscard]] bool start_remote(job_record& job) noexcept;
    /// Ends a running job, and learns from it.
    void finish(const queue_lock&, job_record& job) noexcept;

    // These take no lock.

    [[nodiscard]] std::size_t waiting_jobs() const noexcept { return gauges_.waiting_jobs; }
    [[nodiscard]] std::size_t waiting_bytes() const noexcept { return gauges_.waiting_bytes; }
    [[nodiscard]] std::size_t running_jobs() const noexcept { return gauges_.running_jobs; }
    /// The backend's concurrency when a job last arrived.
    [[nodiscard]] std::size_t workers() const noexcept { return gauges_.workers; }
    [[nodiscard]] async::duration timeout() const noexcept { return gauges_.timeout; }
    /// Whether any free worker can run any waiting job.
    [[nodiscard]] bool has_shared_queue() const noexcept { return gauges_.has_shared_queue; }
    [[nodiscard]] async::duration work_done() const noexcept { return gauges_.work_done; }
    /// How long the workers need for the jobs that are waiting.
    [[nodiscard]] async::duration backlog() const noexcept;
    [[nodiscard]] const queue_pacing& pacing() const noexcept { return pacing_; }

private:
    [[nodiscard]] static job_record& record_of(queue_entry& entry) noexcept {
        return static_cast<job_record&>(entry);
    }
    [[nodiscard]] static queue_entry& entry_of(job_record& job) noexcept { return job; }

    /// Whether the job is pinned to a backend that has been replaced.
    [[nodiscard]] bool stays_behind(const job_options& options) const noexcept;
    [[nodiscard]] flow& flow_for(const job_options& options, const async::io_context& origin);
    [[nodiscard]] priority order_level(const job_options& options) const noexcept;
    [[nodiscard]] remote_scheduling scheduling_for(const job_record& job, const flow& its_flow,
                                                   const verdict& judged) const noexcept;
    void enqueue(job_record& job, flow& its_flow, lane& its_lane);
    void dequeue(job_record& job) noexcept;
    /// Ends a waiting job, unless its origin has just done that.
    void end_waiting(job_record& job, job_outcome how, ended_jobs& ended) noexcept;
    [[nodiscard]] ticket issue_ticket(lane& target, priority level, const job_options& options);
    [[nodiscard]] ticket_batch replace_withheld_tickets(bool replaces_all);
    [[nodiscard]] ticket_batch move_waiting_jobs();
    void update_gauges() noexcept;

    [[nodiscard]] std::optional<job_kind> run_next(lane& from, priority level) noexcept;
    /// Starts the next waiting job, for the caller to run. Null if there is none.
    [[nodiscard]] job_record* redeem_ticket(lane& from, priority level) noexcept;
    [[nodiscard]] job_record* start_one(job_record& job, ended_jobs& expired) noexcept;
    /// Gives the batch's first member. Null if it has only taken out jobs that cannot run.
    [[nodiscard]] job_record* start_batch(job_record& first, ended_jobs& expired) noexcept;
    /// Takes the job out of the queue. False if it was cancelled meanwhile.
    bool try_start(job_record& job, async::time_point now, bool takes_worker) noexcept;
    void run_and_finish_batch(job_record& leader) noexcept;

    async::detail::combining_mutex mutex_;
    fair_order order_;
    admission_policy policy_{order_};
    ticket_book tickets_{order_, policy_};
    batcher batches_{order_, policy_.served_by};
    queue_pacing pacing_;

    std::shared_ptr<installed_backend> backend_;
    boost::intrusive::list<job_place,
                           boost::intrusive::member_hook<job_place, boost::intrusive::list_member_hook<>,
                                                         &job_place::running_hook>>
        on_workers_;
    struct {
        std::atomic<std::size_t> waiting_jobs{0};
        std::atomic<std::size_t> waiting_bytes{0};
        std::atomic<async::duration> waiting_cost{};
        std::atomic<async::duration> work_done{};
        std::atomic<std::size_t> running_jobs{0};
        std::atomic<std::size_t> workers{0};
        std::atomic<async::duration> timeout{};
        std::atomic<bool> has_shared_queue{false};
    } gauges_;
};

}  // namespace sluice::detail
