#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include <sluice/async/timer.hpp>
#include <sluice/executor/detail/batch.hpp>
#include <sluice/executor/detail/job.hpp>

#include "queue/job_parts.hpp"

namespace sluice::detail {

class job_queue;

/// The executor's record of one job, and the origin loop's side of its life: submission, deadline,
/// cancellation and completion. The origin writes its `job_submission`, the queue its `job_place`, and
/// whoever ends it its `job_ending`.
class job_record : private job_place {
public:
    job_record(job& owner, async::io_context& origin, completion_batch* batch) noexcept;
    ~job_record();

    // For the origin's thread.

    void submit(executor& target, const job_options& given);
    bool withdraw(withdrawal why) noexcept;

    // For any thread. Whoever has ended the job must not touch the record afterwards.

    /// Ends a running job. It may wait for the queue's mutex.
    void finish(job_outcome how, std::string failure = {}) noexcept;
    /// Ends a job if it is still waiting, and says whether it was.
    bool end_waiting(job_outcome how, std::string failure = {}) noexcept;
    /// As `remote_job::confirm_revocation`.
    void confirm_revocation(bool may_have_run) noexcept;
    /// For the worker of a running job.
    void add_surcharge(async::duration time) noexcept { surcharge += time; }

    [[nodiscard]] job_state state() const noexcept { return state_; }
    [[nodiscard]] bool has_begun() const noexcept { return has_begun_; }
    [[nodiscard]] const job_place& place() const noexcept { return *this; }
    [[nodiscard]] const job_ending& ending() const noexcept { return ending_; }
    [[nodiscard]] job& owner() const noexcept { return *owner_; }
    [[nodiscard]] executor& runner() const noexcept { return *executor_; }
    [[nodiscard]] job_queue& queue() const noexcept;

private:
    friend job_queue;

    /// A ticket that is kept back while a batch fills.
    struct lingering_ticket {
        explicit lingering_ticket(job_record& job);

        ticket_batch kept;
        async::timer timer;
    };

    // For the queue.
    /// True if the job was waiting. The caller must then take it out of the queue and post its completion.
    [[nodiscard]] bool try_end_waiting(job_outcome how) noexcept;
    [[nodiscard]] bool try_begin() noexcept;
    void post_completion() noexcept;

    void admit();
    void send_to_remote(const remote_scheduling& scheduling);
    void linger(std::shared_ptr<installed_backend> target, ticket made);
    void on_timer();
    void recall_running() noexcept;
    void leave_queue() noexcept;
    void retry();
    void on_queue_free();
    [[nodiscard]] bool settle_with_remote();
    void complete();
    void record_metrics() const noexcept;
    void resubmit_to(executor& fallback);

    job_submission submission_;
    job_ending ending_;
    std::atomic<job_state> state_{job_state::idle};
    /// Set just before the state becomes `running`, and cleared again if it does not.
    std::atomic<bool> has_begun_{false};
    /// Written before the state leaves `waiting` or `running`, and read only after that.
    std::optional<async::time_point> hung_up_;

    job* owner_;
    async::io_context* origin_;
    completion_batch* batch_;
    executor* executor_ = nullptr;
    bool is_batched_ = false;
    remote_backend* remote_ = nullptr;  // Once the job has been sent there.
    remote_backend::job_id remote_id_ = 0;
    async::timer timer_;  // For the deadline, or for the end of a hold.
    std::unique_ptr<lingering_ticket> lingering_;
    async::detail::member_callback<job_record, &job_record::on_queue_free> when_queue_free_{*this};
    async::detail::member_callback<job_record, &job_record::retry> retry_{*this};
    async::detail::member_callback<job_record, &job_record::complete> completion_{*this};
};

}  // namespace sluice::detail
