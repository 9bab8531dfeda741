#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include <sluice/executor/ticket.hpp>

#include "batching/batch_plan.hpp"
#include "fairness/flow_table.hpp"
#include "pacing/cpu_pacer.hpp"
#include "queue/job_record.hpp"
#include "queue/lane.hpp"

namespace sluice::detail {

/// An executor's settings for its queue, with their defaults.
struct queue_policy {
    std::size_t max_queue = 1024;
    std::size_t max_queue_bytes = std::size_t{256} << 20U;
    async::duration timeout{};  // Zero means no deadline.
    /// False for the order and the refusals of release 1.0.
    bool is_fair = true;
    /// The least share of the workers' time for each priority level.
    int min_share_percent = 0;
    /// Whether the workers pause to stay within a container's CPU limit.
    bool is_paced = true;
};

/// The job is refused, held or accepted.
struct admission {
    std::optional<job_outcome> refusal{};
    std::optional<async::time_point> hold_until{};
    /// For the caller to give to the backend. Empty if the backend holds a spare one, or is remote.
    std::optional<ticket> turn{};
    /// Whether the job may wait for a batch to fill, before its ticket is given.
    bool may_linger = false;
    /// For a remote backend.
    remote_scheduling scheduling{};
    bool reports_standing_queue = false;
};

/// The only record of an executor's waiting jobs. Jobs wait by lane, priority level, client and route, in
/// that order. Safe from any thread. A member that takes a `queue_lock` needs the mutex to be held; the
/// others wait for it unless they say otherwise. Tickets share the ownership, as they may outlive the
/// executor.
class job_queue : public std::enable_shared_from_this<job_queue> {
public:
    explicit job_queue(std::shared_ptr<cpu_pacer> pacer) noexcept : pacer_{std::move(pacer)} {}

    [[nodiscard]] queue_lock lock() { return queue_lock{mutex_}; }
    [[nodiscard]] queue_lock lock_or_retry(queue_mutex::waiter& caller) noexcept {
        return mutex_.lock_or_retry(caller);
    }

    /// Jobs that the new one displaces are added to `shed`.
    [[nodiscard]] admission admit(const queue_lock&, job_record& job, ended_jobs& shed);
    /// Gives nothing if the mutex is busy.
    [[nodiscard]] std::optional<job_outcome> refusal_in_advance(const job_options& options,
                                                                const async::io_context& origin);
    /// Takes out a job that has ended without running.
    void remove(const queue_lock&, job_record& job) noexcept;
    /// Ends a running job, and learns from it.
    void finish(const queue_lock&, job_record& job) noexcept;

    /// Runs the next waiting job of the lane and level, if there is one.
    void run_ticket(lane& from, priority level) noexcept;
    /// Sheds a job if too few tickets are left.
    void drop_ticket(lane& from, priority level) noexcept;
    /// Starts the job that a worker process has chosen. False if it has ended.
    [[nodiscard]] bool start_remote(job_record& job) noexcept;

    /// Sends later jobs to `next`, which may be the present backend. If it is null, they are shed. Waiting
    /// jobs move there too if it has a local queue, and the caller must then submit their tickets.
    [[nodiscard]] ticket_batch configure(const queue_policy& policy, std::shared_ptr<installed_backend> next);

    [[nodiscard]] executor_activity activity(std::size_t max_jobs);

    // These take no lock.
    [[nodiscard]] std::size_t waiting_jobs() const noexcept { return gauges_.waiting_jobs; }
    [[nodiscard]] std::size_t waiting_bytes() const noexcept { return gauges_.waiting_bytes; }
    [[nodiscard]] std::size_t running_jobs() const noexcept { return gauges_.running_jobs; }
    /// The backend's concurrency when a job last arrived.
    [[nodiscard]] std::size_t workers() const noexcept { return gauges_.workers; }
    /// Whether any free worker can run any waiting job.
    [[nodiscard]] bool has_shared_queue() const noexcept { return gauges_.has_shared_queue; }
    /// How long the workers together have paused for a CPU limit.
    [[nodiscard]] async::duration paused_time() const noexcept {
        return std::chrono::nanoseconds{gauges_.paused_ns};
    }
    [[nodiscard]] async::duration work_done() const noexcept { return gauges_.work_done; }
    /// As `job_refusal::backlog`.
    [[nodiscard]] std::optional<async::duration> backlog() const noexcept;

private:
    struct by_jobs_per_weight {
        bool operator()(const client_share& a, const client_share& b) const noexcept {
            return a.jobs_per_weight() < b.jobs_per_weight();
        }
    };
    using clients_by_size = boost::intrusive::multiset<
        client_share,
        boost::intrusive::member_hook<client_share, boost::intrusive::set_member_hook<>,
                                      &client_share::size_hook>,
        boost::intrusive::compare<by_jobs_per_weight>>;

    // Which jobs get in: admission.cpp.
    [[nodiscard]] bool has_idle_worker() const noexcept {
        return running_.jobs + waiting_total_.jobs < workers();
    }
    void check_time(job_record& job, flow& its_flow, admission& result) noexcept;
    [[nodiscard]] async::duration predict_wait(const job_record& job, const flow& its_flow) noexcept;
    [[nodiscard]] async::duration time_to_reserve(const job_record& job, flow& its_flow,
                                                  async::time_point due) noexcept;
    [[nodiscard]] async::duration expected_cost(const job_record& job) noexcept;
    void describe_flow(const job_record& job, const flow& its_flow, remote_scheduling& into) const noexcept;
    [[nodiscard]] bool is_standing(const job_record& job, async::time_point now) noexcept;

    // Which jobs lose their place: shedding.cpp.
    struct room_request {
        std::size_t bytes;
        std::size_t max_queue;
    };
    [[nodiscard]] room_request room_for(const job_options& options, std::size_t bytes) const noexcept;
    [[nodiscard]] std::optional<job_outcome> lack_of_room(room_request wanted, priority from) const noexcept;
    [[nodiscard]] std::optional<job_outcome> refusal_for_room(const flow& arriving,
                                                              room_request wanted) noexcept;
    [[nodiscard]] std::optional<job_outcome> make_room(const flow& arriving, room_request wanted,
                                                       ended_jobs& shed) noexcept;
    [[nodiscard]] flow* lower_victim(priority level, job_outcome lack) noexcept;
    [[nodiscard]] flow* peer_victim(const flow& arriving, std::size_t bytes, job_outcome lack) noexcept;
    [[nodiscard]] client_share* heaviest_client(std::size_t level, job_outcome lack) noexcept;
    [[nodiscard]] std::size_t reserved_jobs() const noexcept;
    void shed_newest(flow& victim, ended_jobs& shed) noexcept;

    // Forming and running batches: batches.cpp.
    struct batch_choice;
    struct batch_history {
        batch_costs costs;
        std::size_t waiting = 0;
        std::uint64_t last_weight = 0;
    };
    /// A remote backend's workers form the batches themselves.
    [[nodiscard]] bool batches_here(const job_record& job) const noexcept {
        return job.options.batch && backend_->local;
    }
    [[nodiscard]] batch_history& history_of_batches(const job_record& job);
    [[nodiscard]] std::uint64_t efficient_weight(const job_record& job, async::duration allowed);
    [[nodiscard]] async::duration share_of_batch(const job_record& job);
    [[nodiscard]] async::duration time_of_own_batch(const job_record& job, async::duration allowed);
    [[nodiscard]] async::duration wait_for_batch(const job_record& job, async::duration work);
    [[nodiscard]] batch_candidate as_candidate(job_record& job, async::time_point now) noexcept;
    [[nodiscard]] batch_choice gather_batch(job_record& first, async::time_point now);
    void top_up_batch(const job_record& first, batch_choice& choice, batch_plan& plan, async::time_point now);
    /// Gives the batch's first member. Null if it has only taken out jobs that cannot run.
    [[nodiscard]] job_record* start_batch(job_record& first, ended_jobs& expired) noexcept;
    void run_and_finish_batch(job_record& leader) noexcept;

    // Running a ticket within a CPU limit: pacing.cpp.
    [[nodiscard]] bool is_paced_here() const noexcept;
    [[nodiscard]] std::optional<job_kind> run_next(lane& from, priority level) noexcept;
    void run_paced(lane& from, priority level) noexcept;
    [[nodiscard]] double slowdown(async::time_point now) noexcept;

    // Lanes and their tickets: tickets.cpp.
    /// Starts the next waiting job, for the caller to run. Null if there is none.
    [[nodiscard]] job_record* redeem_ticket(lane& from, priority level) noexcept;
    [[nodiscard]] std::optional<job_kind> peek_kind(lane& from, priority level) noexcept;
    [[nodiscard]] job_record* next_for_ticket(lane& from, priority level) const noexcept;
    [[nodiscard]] lane& lane_for(const lane_key& key);
    void erase_if_unused(lane& candidate) noexcept;
    [[nodiscard]] bool mixes_levels(const lane& subject) const noexcept;
    [[nodiscard]] bool needs_ticket(lane& target, priority level) const noexcept;
    [[nodiscard]] bool holds_too_many_tickets(priority level) const noexcept;
    [[nodiscard]] ticket issue_ticket(lane& target, priority level, std::optional<std::uint64_t> affinity);
    void return_ticket(lane& from, priority level) noexcept;
    [[nodiscard]] ticket_batch replace_withheld_tickets();
    [[nodiscard]] ticket_batch move_waiting_jobs();

    // The queue itself: job_queue.cpp.
    [[nodiscard]] flow& flow_for(const job_options& options, const async::io_context& origin);
    /// The level at which the lane orders a job.
    [[nodiscard]] priority order_level(priority level) const noexcept;
    [[nodiscard]] bool has_least_shares() const noexcept;
    void enqueue(job_record& job, flow& its_flow);
    void dequeue(job_record& job) noexcept;
    void rank_by_size(client_share& client) noexcept;
    void release(job_record& job) noexcept;
    /// The earlier of its deadline and the time at which its client is expected to hang up.
    [[nodiscard]] static async::time_point due_time(job_record& job, async::time_point now) noexcept;
    [[nodiscard]] std::optional<job_outcome> reason_not_to_start(job_record& job) noexcept;
    bool try_start(job_record& job, std::optional<job_outcome> veto, ended_jobs& expired) noexcept;
    void learn_from(job_record& job, job_state last) noexcept;
    /// The waiting jobs of that level and all higher ones.
    [[nodiscard]] load waiting(priority from) const noexcept;
    void update_gauges() noexcept;

    const std::shared_ptr<cpu_pacer> pacer_;
    queue_mutex mutex_;
    queue_policy policy_;
    std::shared_ptr<installed_backend> backend_;
    bool has_priorities_ = false;
    std::size_t generation_ = 0;
    flow_table flows_;
    std::map<lane_key, lane> lanes_;
    std::map<const batch_function*, batch_history> batches_;
    std::multiset<async::time_point> batch_ends_;  // When the running ones are expected to end.
    std::uint64_t finished_batches_ = 0;

    // Indexes and totals over the lanes.
    std::array<clients_by_size, priority_count> clients_;  // Those that have jobs waiting.
    std::array<load, priority_count> waiting_{};
    load waiting_total_;
    load running_;
    boost::intrusive::list<job_record,
                           boost::intrusive::member_hook<job_record, boost::intrusive::list_member_hook<>,
                                                         &job_record::running_hook>>
        on_workers_;
    std::array<std::size_t, priority_count> tickets_{};  // Only those of the present generation.
    std::size_t running_locally_ = 0;
    std::size_t running_on_old_backends_ = 0;
    /// Whether a ticket was used up without running a job, because those left no room for one.
    bool has_withheld_tickets_ = false;

    async::time_point waiting_since_;  // When the queue was last empty.
    async::time_point next_warning_;
    struct {
        async::time_point measured_at;
        async::duration paused{};
        double factor = 1;
    } slowdown_;
    struct {
        std::atomic<std::size_t> waiting_jobs{0};
        std::atomic<std::size_t> waiting_bytes{0};
        std::atomic<async::duration> waiting_cost{};
        std::atomic<async::duration> work_done{};
        std::atomic<std::size_t> running_jobs{0};
        std::atomic<std::size_t> workers{0};
        std::atomic<bool> has_shared_queue{false};
        std::atomic<bool> is_fair{true};
        std::atomic<bool> is_paced{true};
        std::atomic<std::int64_t> paused_ns{0};
    } gauges_;
};

}  // namespace sluice::detail
