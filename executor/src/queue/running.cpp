#include <algorithm>
#include <cassert>

#include "executor_state.hpp"
#include "queue/job_queue.hpp"

namespace sluice::detail {

void job_queue::run_ticket(lane& from, priority level) noexcept {
    const auto role = async::detail::role_scope::working();
    const worker_processes::reservation reserved;
    const auto peek_next = [&] {
        const queue_lock held{mutex_};
        const queue_entry* const next = tickets_.next_for(from, level);
        return next ? std::optional{next->submission.options.kind} : std::nullopt;
    };
    const auto waiting = static_cast<async::duration::rep>(std::max<std::size_t>(waiting_jobs(), 1));
    pacing_.run(gauges_.waiting_cost.load(std::memory_order_relaxed) / waiting, peek_next,
                [&] { return run_next(from, level); });
}

/// Gives the kind of the job that it has run.
std::optional<job_kind> job_queue::run_next(lane& from, priority level) noexcept {
    job_record* const chosen = redeem_ticket(from, level);
    if (!chosen) {
        return std::nullopt;
    }
    const job_kind kind = chosen->submission.options.kind;
    const async::time_point started = chosen->started;
    const job_scope on_worker{*state_of(chosen->runner()).states};
    chosen->submission.options.batch ? run_and_finish_batch(*chosen) : chosen->owner().run();
    pacing_.on_job(started);
    return kind;
}

job_record* job_queue::redeem_ticket(lane& from, priority level) noexcept {
    ended_jobs expired;
    const queue_lock held{mutex_};
    job_record* chosen = nullptr;
    for (const bool has_room = !tickets_.withhold(from); has_room && !chosen;) {
        queue_entry* const next = tickets_.next_for(from, level);
        if (!next) {
            break;
        }
        chosen = next->submission.options.batch ? start_batch(record_of(*next), expired)
                                                : start_one(record_of(*next), expired);
    }
    tickets_.on_return(from, level);
    return chosen;
}

void job_queue::drop_ticket(lane& from, priority level) noexcept {
    mutex_.run([this, &from, level] {
        ended_jobs shed;
        if (queue_entry* const victim = tickets_.victim_of_drop(from, level)) {
            end_waiting(record_of(*victim), job_outcome::shed, shed);
        }
        tickets_.on_return(from, level);
    });
}

job_record* job_queue::start_one(job_record& job, ended_jobs& expired) noexcept {
    const async::time_point now = job.origin_->now();
    if (const std::optional<job_outcome> veto = policy_.reason_not_to_start(job, now)) {
        end_waiting(job, *veto, expired);
        return nullptr;
    }
    return try_start(job, now, true) ? &job : nullptr;
}

bool job_queue::start_remote(job_record& job) noexcept {
    ended_jobs expired;
    const queue_lock held{mutex_};
    if (!job.its_flow) {
        return false;
    }
    const async::time_point now = job.origin_->now();
    if (now >= job.deadline) {
        end_waiting(job, job_outcome::expired, expired);
        return false;
    }
    const bool has_started = try_start(job, now, true);
    job.part_of_run = 1 / static_cast<double>(remote_slots(job.submission.options));
    return has_started;
}

job_record* job_queue::start_batch(job_record& first, ended_jobs& expired) noexcept {
    const async::time_point now = first.origin_->now();
    const batcher::batch formed = batches_.form(first, now);
    job_record* leader = nullptr;
    for (queue_entry* const each : formed.members) {
        if (job_record& job = record_of(*each); try_start(job, now, !leader)) {
            leader = leader ? leader : &job;
            leader->batch.push_back(&job);
        }
    }
    for (queue_entry* const each : formed.late) {
        end_waiting(record_of(*each),
                    each->expected_hang_up < each->deadline ? job_outcome::impatient : job_outcome::expired,
                    expired);
    }
    if (leader) {
        leader->expected_end = batches_.on_start(*leader, formed.weight);
    }
    return leader;
}

bool job_queue::try_start(job_record& job, async::time_point now, bool takes_worker) noexcept {
    job.started = now;
    job.holds_worker = takes_worker;
    job.part_of_run = 1;
    job.surcharge = {};
    if (!job.try_begin()) {
        dequeue(job);
        return false;
    }
    order_.start(job, takes_worker);
    if (job.submission.options.batch) {
        batches_.on_dequeue(job);
    }
    if (takes_worker) {
        on_workers_.push_back(job);
    }
    if (job.backend->local) {
        tickets_.on_start(job);
    }
    update_gauges();
    return true;
}

void job_queue::run_and_finish_batch(job_record& leader) noexcept {
    const std::vector<job_record*> jobs = std::exchange(leader.batch, {});
    std::vector<batch_member*> members(jobs.size());
    std::uint64_t weight = 0;
    for (std::size_t index = 0; index < jobs.size(); ++index) {
        members[index] = jobs[index]->submission.options.batch;
        weight += members[index]->weight;
    }
    const bool was_clean = run_batch(members, state_of(leader.runner()).log);
    const async::time_point now = leader.origin_->now();

    ended_jobs finished;
    const queue_lock held{mutex_};
    const std::uint64_t number = batches_.on_finish(leader.expected_end);
    if (was_clean) {
        batches_.learn(leader, weight, now);
    }
    for (job_record* const job : jobs) {
        job->ending_ = {job_outcome::ran, now, jobs.size(), number};
        job->part_of_run =
            static_cast<double>(job->submission.options.batch->weight) / static_cast<double>(weight);
        finish(held, *job);
        finished.add(*job);
    }
}

void job_queue::finish(const queue_lock&, job_record& job) noexcept {
    const job_state last = job.state_.exchange(job_state::ended);
    assert(last == job_state::running || last == job_state::overrun || last == job_state::withdrawn);
    const job_ending& ending = job.ending();
    if (ending.outcome == job_outcome::ran) {
        admission_policy::learn(job, ending.finished, last == job_state::running,
                                last == job_state::withdrawn ? job.hung_up_ : std::nullopt);
    }
    if (job.holds_worker) {
        on_workers_.erase(on_workers_.iterator_to(job));
    }
    if (job.backend->local) {
        tickets_.on_finish(job);
    }
    const auto cost =
        std::chrono::duration_cast<async::duration>((ending.finished - job.started) * job.part_of_run) +
        job.surcharge;
    order_.finish(job, cost);
    gauges_.work_done.store(gauges_.work_done.load(std::memory_order_relaxed) + cost,
                            std::memory_order_relaxed);
    update_gauges();
    if (tickets_.has_withheld()) {
        job.follow_up = replace_withheld_tickets(false);
    }
}

}  // namespace sluice::detail
