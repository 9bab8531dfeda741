#pragma once

#include <atomic>
#include <memory>

#include <boost/intrusive/list.hpp>

#include <sluice/async/timer.hpp>
#include <sluice/executor/detail/job.hpp>

#include "installed_backend.hpp"
#include "queue/cost_estimate.hpp"
#include "queue/queue_mutex.hpp"

namespace sluice::detail {

class job_queue;
struct lane;

/// Whichever thread moves a job out of `waiting` decides whether it runs. docs/architecture.md has a diagram.
enum class job_state : std::uint8_t {
    idle,
    admitting,  ///< Submitted, but the queue's mutex was busy.
    waiting,
    running,
    overrun,    ///< Still running, past its deadline.
    withdrawn,  ///< Still running, though its result is no longer wanted.
    ended,      ///< Its completion is on the way to its origin loop.
};

/// Some jobs, added up.
struct load {
    std::size_t jobs = 0;
    std::size_t bytes = 0;
    async::duration cost{};

    load& operator+=(const load& more) noexcept {
        return *this = {jobs + more.jobs, bytes + more.bytes, cost + more.cost};
    }
    load& operator-=(const load& less) noexcept {
        return *this = {jobs - less.jobs, bytes - less.bytes, cost - less.cost};
    }
};

/// The executor's record of one job, and the origin loop's side of its life: submission, deadline,
/// cancellation and completion. Members are for the origin's thread unless they say otherwise.
class job_record : public boost::intrusive::list_base_hook<> {
public:
    job_record(job& owner, async::io_context& origin, completion_batch* batch) noexcept;
    ~job_record();

    void submit(executor& target, const job_options& given);
    bool withdraw() noexcept;

    // These are safe from any thread.
    /// True if the job was waiting. The caller must then take it out of the queue and post its completion.
    [[nodiscard]] bool try_end_waiting(job_outcome how) noexcept;
    void run() noexcept { owner_->run(); }
    /// Ends a running job. It may wait for the queue's mutex.
    void finish(job_outcome how) noexcept;
    /// The calling thread must not touch the record afterwards.
    void post_completion() noexcept;

    [[nodiscard]] job& owner() const noexcept { return *owner_; }
    [[nodiscard]] executor& runner() const noexcept { return *executor_; }
    [[nodiscard]] job_queue& queue() const noexcept;
    [[nodiscard]] const async::io_context& origin() const noexcept { return *origin_; }

    std::atomic<job_state> state{job_state::idle};
    job_options options;
    async::time_point submitted;

    // Set by the queue, under its mutex.
    std::shared_ptr<installed_backend> backend;
    lane* waits_in = nullptr;
    cost_estimate* estimate = nullptr;
    load size;
    async::time_point deadline = no_deadline;
    bool is_probe = false;
    async::time_point started;

    // Set by the thread that ends the job.
    async::time_point finished;
    job_outcome outcome = job_outcome::ran;
    std::string failure;  // What a remote backend has reported.

private:
    void admit();
    void send_to_remote();
    void on_deadline();
    bool cancel_waiting(job_outcome how) noexcept;
    void recall_running() noexcept;
    void leave_queue() noexcept;
    void retry();
    void complete();
    void record_metrics() const noexcept;
    void resubmit_to(executor& fallback);

    job* owner_;
    async::io_context* origin_;
    completion_batch* batch_;
    executor* executor_ = nullptr;
    bool is_batched_ = false;
    remote_backend* remote_ = nullptr;  // Once the job has been sent there.
    remote_backend::job_id remote_id_ = 0;
    async::timer deadline_timer_;
    async::detail::member_job<job_record, &job_record::retry> retry_{*this};
    async::detail::member_job<job_record, &job_record::complete> completion_{*this};
    queue_mutex::waiter waiter_{&origin_->get_scheduler(), &retry_};
};

using job_list = boost::intrusive::list<job_record>;

/// Collects the jobs that end while the queue's mutex is held. Their completions are posted when this is
/// destroyed, which should be after the mutex is released: posting can cost a system call.
class ended_jobs {
public:
    ended_jobs() = default;
    ~ended_jobs() {
        jobs_.clear_and_dispose([](job_record* each) { each->post_completion(); });
    }
    ended_jobs(const ended_jobs&) = delete;
    ended_jobs& operator=(const ended_jobs&) = delete;

    void add(job_record& job) noexcept { jobs_.push_back(job); }

private:
    job_list jobs_;
};

}  // namespace sluice::detail
