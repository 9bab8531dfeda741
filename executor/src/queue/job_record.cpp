#include "queue/job_record.hpp"

#include <algorithm>
#include <cassert>

#include <fmt/format.h>

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/executor/detail/completion_batch.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

#include "executor_state.hpp"

namespace sluice::detail {

namespace {

void log_failed_submission(const executor& owner) noexcept {
    state_of(owner).log.error(fmt::format("the backend of executor '{}' did not take a job: {}", owner.name(),
                                          async::detail::describe(std::current_exception())));
}

void submit_ticket(backend& target, ticket made, const executor& owner) noexcept {
    try {
        target.submit(std::move(made));
    } catch (...) {
        log_failed_submission(owner);
    }
}

}  // namespace

void ticket_batch::submit_all(const executor& owner) && noexcept {
    ticket_batch own = std::move(*this);
    for (ticket& each : own.tickets) {
        submit_ticket(*own.backend->local, std::move(each), owner);
    }
}

job_record::job_record(job& owner, async::io_context& origin, completion_batch* batch) noexcept
    : job_place{submission_}, owner_{&owner}, origin_{&origin}, batch_{batch}, timer_{origin, [this] {
                                                                                          on_timer();
                                                                                      }} {}

job_record::~job_record() {
    assert(state_ == job_state::idle);
}

job_queue& job_record::queue() const noexcept {
    return *state_of(*executor_).queue;
}

void job_record::submit(executor& target, const job_options& given) {
    assert(async::detail::may_access(*origin_));
    assert(state_ == job_state::idle);
    executor_ = &target;
    submission_ = {given, origin_->refresh_now()};
    job_options& options = submission_.options;
    options.level = std::min(options.level, priority::highest);
    if (options.batch) {
        options.kind = {.step = reinterpret_cast<std::uintptr_t>(options.batch->function)};
        options.batch->weight = std::clamp<std::uint64_t>(options.batch->weight, 1, UINT32_MAX);
    }
    ending_.batch_size = 0;
    hung_up_.reset();
    has_begun_.store(false, std::memory_order_relaxed);
    is_batched_ = false;
    state_.store(job_state::admitting, std::memory_order_relaxed);
    admit();
}

void job_record::admit() {
    job_queue::ended_jobs ended;  // It posts their completions once the lock is released.
    queue_lock lock{queue().mutex(), std::try_to_lock};
    if (!lock) {
        queue().mutex().hand_over(when_queue_free_);
        return;
    }
    admission result = queue().admit(lock, *this, ended);
    if (result.refusal) {
        state_ = job_state::ended;
        ending_.outcome = *result.refusal;
        ended.add(*this);
        return;
    }
    if (result.hold_until) {
        state_ = job_state::held;
        submission_.was_held = true;
        lock.unlock();
        timer_.expire_at(*result.hold_until);
        return;
    }
    const auto short_job =
        backend->processes ? completion_batch::max_isolated_job_cost : completion_batch::max_job_cost;
    if (batch_ && size.cost > async::duration{} && size.cost < short_job) {
        batch_->expect_one();
        is_batched_ = true;
    }
    const std::shared_ptr<installed_backend> chosen =
        backend;  // A reload may change the member from here on.
    lock.unlock();
    if (deadline != no_deadline) {
        timer_.expire_at(deadline);
    }
    if (chosen->remote) {
        send_to_remote(result.scheduling);
    } else if (result.new_ticket && result.may_linger) {
        linger(chosen, std::move(*result.new_ticket));
    } else if (result.new_ticket) {
        submit_ticket(*chosen->local, std::move(*result.new_ticket), *executor_);
    }
}

job_record::lingering_ticket::lingering_ticket(job_record& job)
    : timer{*job.origin_, [this, &job] { std::move(kept).submit_all(*job.executor_); }} {}

void job_record::linger(std::shared_ptr<installed_backend> target, ticket made) {
    lingering_ = std::make_unique<lingering_ticket>(*this);
    lingering_->kept.backend = std::move(target);
    lingering_->kept.tickets.push_back(std::move(made));
    lingering_->timer.expire_after(
        std::min(submission.options.batch->function->linger, (deadline - submission.submitted) / 4));
}

void job_record::send_to_remote(const remote_scheduling& scheduling) {
    remote_backend& remote = *backend->remote;
    try {
        std::optional<serialized_job> contents = owner_->serialize(remote.max_job_bytes());
        if (!contents) {
            end_waiting(job_outcome::unsendable);
            return;
        }
        const std::optional time_left =
            deadline == no_deadline ? std::nullopt : std::optional{deadline - submission.submitted};
        if (const auto id = remote.send(
                {remote_job{*this}, std::move(*contents), submission.options.level, time_left, scheduling})) {
            remote_ = &remote;
            remote_id_ = *id;
        } else {
            end_waiting(job_outcome::unavailable, workers_are_unreachable);
        }
    } catch (...) {
        end_waiting(job_outcome::shed);
        log_failed_submission(*executor_);
    }
}

bool job_record::withdraw(withdrawal why) noexcept {
    assert(async::detail::may_access(*origin_));
    job_state seen = state_;
    if (seen == job_state::idle || seen > job_state::running) {
        return seen == job_state::overrun || seen == job_state::withdrawn;
    }
    if (why == withdrawal::client_left) {
        hung_up_ = origin_->now();
    }
    if (seen == job_state::admitting || seen == job_state::held) {
        ending_.outcome = job_outcome::cancelled;
        state_ = job_state::ended;
        if (seen == job_state::held) {  // Otherwise a retry is pending, and does this.
            timer_.cancel();
            leave_queue();
        }
        return true;
    }
    if (end_waiting(job_outcome::cancelled)) {
        return true;
    }
    seen = job_state::running;
    if (!state_.compare_exchange_strong(seen, job_state::withdrawn)) {
        return false;
    }
    recall_running();
    return true;
}

void job_record::on_timer() {
    if (state_ == job_state::held) {
        state_ = job_state::admitting;
        admit();
        return;
    }
    if (end_waiting(job_outcome::expired)) {
        return;
    }
    job_state seen = job_state::running;
    if (state_.compare_exchange_strong(seen, job_state::overrun) || seen == job_state::withdrawn) {
        recall_running();
        state_of(*executor_).overruns->add();
        owner_->on_overrun();
    }
}

bool job_record::try_begin() noexcept {
    has_begun_.store(true, std::memory_order_release);  // After `started`.
    job_state expected = job_state::waiting;
    const bool was_waiting = state_.compare_exchange_strong(expected, job_state::running);
    has_begun_.store(was_waiting, std::memory_order_release);
    return was_waiting;
}

bool job_record::try_end_waiting(job_outcome how) noexcept {
    job_state expected = job_state::waiting;
    if (!state_.compare_exchange_strong(expected, job_state::ended)) {
        return false;
    }
    ending_.outcome = how;
    return true;
}

bool job_record::end_waiting(job_outcome how, std::string failure) noexcept {
    const bool was_waiting = try_end_waiting(how);
    if (was_waiting) {
        ending_.failure = std::move(failure);
        leave_queue();
    }
    return was_waiting;
}

/// A local worker runs a job to its end, but nobody waits for a worker process.
void job_record::recall_running() noexcept {
    if (remote_ && remote_->recall(remote_id_)) {
        ending_ = {job_outcome::ran, origin_->now()};
        leave_queue();
    }
}

/// It does not wait for the queue's mutex.
void job_record::leave_queue() noexcept {
    if (queue_lock lock{queue().mutex(), std::try_to_lock}) {
        state_ == job_state::ended ? queue().remove(lock, *this) : queue().finish(lock, *this);
        lock.unlock();
        post_completion();
    } else {
        queue().mutex().hand_over(when_queue_free_);
    }
}

/// On the thread that holds the queue's mutex.
void job_record::on_queue_free() {
    origin_->get_scheduler().enqueue(retry_);
}

void job_record::retry() {
    state_ == job_state::admitting ? admit() : leave_queue();
}

void job_record::finish(job_outcome how, std::string failure) noexcept {
    const auto role = async::detail::role_scope::working();
    ending_ = {.outcome = how, .finished = origin_->now(), .failure = std::move(failure)};
    const bool was_long = ending_.finished - started > std::chrono::microseconds{200};
    queue().finish(queue_lock{queue().mutex()}, *this);
    post_completion();
    if (was_long) {
        threadpool::detail::yield_if_slice_is_over();
    }
}

void job_record::post_completion() noexcept {
    assert(state_ == job_state::ended);
    if (!is_batched_ || !batch_->try_add(completion_)) {
        origin_->get_scheduler().enqueue(completion_);
    }
}

void job_record::confirm_revocation(bool may_have_run) noexcept {
    if (may_have_run) {
        ending_.outcome = job_outcome::lost;
        ending_.failure = "the job was withdrawn, but a worker may have started it";
    }
    post_completion();
}

/// False if the completion will be posted again, once it is known whether a worker process took the job.
bool job_record::settle_with_remote() {
    remote_backend* const remote = std::exchange(remote_, nullptr);
    if (remote && (ending_.outcome == job_outcome::expired || ending_.outcome == job_outcome::shed)) {
        if (std::exchange(is_batched_, false)) {
            batch_->flush();
        }
        return !remote->revoke(remote_id_);
    }
    if (remote) {
        remote->recall(remote_id_);
    }
    if (ending_.outcome == job_outcome::lost && !has_begun_ && origin_->refresh_now() >= deadline) {
        started = deadline;
        state_of(*executor_).overruns->add();
        owner_->on_overrun();
    }
    return true;
}

void job_record::complete() {
    assert(async::detail::is_current(*origin_));
    assert(!is_linked());
    timer_.cancel();
    if (!settle_with_remote()) {
        return;
    }
    executor* const fallback = ending_.outcome == job_outcome::unavailable ? backend->fallback : nullptr;
    backend.reset();
    if (const auto lingering = std::move(lingering_)) {
        // Another job's ticket may have served this one, and that job now needs this ticket.
        std::move(lingering->kept).submit_all(*executor_);
    }
    if (follow_up.backend) {
        std::move(follow_up).submit_all(*executor_);
    }
    state_.store(job_state::idle, std::memory_order_relaxed);
    record_metrics();
    if (batch_) {
        batch_->flush();
    }
    fallback ? resubmit_to(*fallback) : owner_->on_complete(ending_.outcome);
}

void job_record::record_metrics() const noexcept {
    const executor_state& metrics = state_of(*executor_);
    metrics.outcomes[static_cast<std::size_t>(ending_.outcome)]->add();
    if (ending_.outcome == job_outcome::ran) {
        using seconds = std::chrono::duration<double>;
        metrics.queue_wait->observe(seconds{started - submission.submitted}.count());
        metrics.run_time->observe(seconds{ending_.finished - started}.count());
        if (ending_.batch_size > 0 && holds_worker) {
            const metric_labels labels{{"executor", executor_->name()},
                                       {"route", std::string{submission.options.batch->label}}};
            metrics.registry
                ->histogram("sluice_executor_batch_size", "How many items batches had.", labels,
                            {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024})
                .observe(static_cast<double>(ending_.batch_size));
            metrics.registry->histogram("sluice_executor_batch_seconds", "How long batches ran.", labels)
                .observe(seconds{ending_.finished - started}.count());
        }
    }
}

void job_record::resubmit_to(executor& fallback) {
    job_options again = submission.options;
    if (deadline != no_deadline) {
        again.arrival = submission.arrival();
        again.timeout = deadline - *again.arrival;
    }
    submit(fallback, again);
}

}  // namespace sluice::detail
