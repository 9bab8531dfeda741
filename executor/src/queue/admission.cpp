#include <algorithm>
#include <cassert>

#include "queue/job_queue.hpp"

namespace sluice::detail {

admission job_queue::admit(const queue_lock&, job_record& job, ended_jobs& shed) {
    assert(job.state == job_state::admitting);
    if (!backend_) {
        return {job_outcome::shed};
    }
    gauges_.workers.store(backend_->concurrency(), std::memory_order_relaxed);
    const job_options& options = job.options;
    flow& its_flow = flow_for(options, job.origin());
    job.estimate = policy_.is_fair ? &its_flow.cost() : &flows_.history_of(options.kind).cost;
    job.deadline = deadline_after(job.arrival(), options.timeout.value_or(policy_.timeout));
    if (options.caller_timeout && policy_.is_fair) {
        job.deadline = std::min(job.deadline, deadline_after(job.arrival(), *options.caller_timeout));
    }
    job.size = {1, options.bytes + (backend_->remote ? options.bytes_on_disk : 0), expected_cost(job)};

    admission result;
    check_time(job, its_flow, result);
    const room_request room = room_for(options, job.size.bytes);
    const bool is_full = lack_of_room(room, priority::lowest).has_value();
    if (const auto refusal = is_full ? refusal_for_room(its_flow, room) : std::nullopt) {
        return {refusal};
    }
    if (result.refusal || result.hold_until) {
        return result;
    }
    if (const auto refusal = is_full ? make_room(its_flow, room, shed) : std::nullopt) {
        return {refusal};
    }

    lane& target = lane_for(its_flow.client->key.lane);
    if (const priority level = order_level(options.level); backend_->local && needs_ticket(target, level)) {
        if (holds_too_many_tickets(level)) {
            erase_if_unused(target);
            return {job_outcome::queue_full};
        }
        result.turn = issue_ticket(target, level, options.affinity);
        result.may_linger = options.batch && options.batch->function->linger > async::duration{} &&
                            history_of_batches(job).waiting + 1 < options.batch->function->max_size;
    }
    if (backend_->remote) {
        describe_flow(job, its_flow, result.scheduling);
    }
    result.reports_standing_queue = is_standing(job, job.submitted);
    job.state.store(job_state::waiting, std::memory_order_release);
    job.its_lane = &target;
    enqueue(job, its_flow);
    return result;
}

/// Refuses a job that would miss its deadline, or whose client would hang up first. It may hold it as a
/// probe.
void job_queue::check_time(job_record& job, flow& its_flow, admission& result) noexcept {
    const async::time_point now = job.was_held ? job.origin().now() : job.submitted;
    if (job.was_held) {
        its_flow.on_probe_outlasted(now - job.arrival(), now);
    }
    job.skips_estimates = policy_.is_fair && has_idle_worker();
    job.skips_patience = !policy_.is_fair || !job.options.client_is_waiting || job.was_held;
    patience_estimate* const patience = job.skips_patience ? nullptr : its_flow.patience(now);
    job.skips_patience = job.skips_patience || (patience && its_flow.is_on_trial());
    job.expected_hang_up =
        patience && !job.skips_patience ? job.arrival() + *patience->limit(now) : no_deadline;
    const async::time_point due = std::min(job.deadline, job.expected_hang_up);
    if (due == no_deadline) {
        return;
    }
    const async::duration reserve = time_to_reserve(job, its_flow, due);
    if (policy_.is_fair) {
        result.scheduling.max_wait = due - now - reserve;
        result.scheduling.is_limited_by_patience = due != job.deadline;
    }
    const auto hold_as_probe = [&] {
        if (patience->on_refusal(now) && job.arrival() + patience->probe_hold() < job.deadline) {
            result.hold_until = job.arrival() + patience->probe_hold();
        }
        return result.hold_until.has_value();
    };
    // A job that Redis has refused cannot be held any more, so the flow's next one stands in for it.
    const bool stands_in = std::exchange(its_flow.was_refused_remotely, false) && due != job.deadline;
    if ((stands_in && hold_as_probe()) || job.skips_estimates) {
        return;
    }

    // Only running a job can show that its kind has become quicker. A kind that barely fits needs that too,
    // as its jobs may all expire on leaving the queue.
    const async::duration wait = predict_wait(job, its_flow);
    job.is_cost_probe = !batches_here(job) && job.estimate->typical() * 5 / 4 >= due - now &&
                        wait < due - now && job.estimate->take_probe(now);
    if (job.is_cost_probe) {
        job.skips_estimates = true;
        result.scheduling.max_wait = due - now;
    } else if (now + wait + reserve < due) {
        return;
    } else if (due == job.deadline) {
        result.refusal = job_outcome::too_late;
    } else if (!hold_as_probe()) {
        result.refusal = job_outcome::impatient;
    }
}

/// Redis has one level of flows, so a client's routes get their parts of its weight here.
void job_queue::describe_flow(const job_record& job, const flow& its_flow,
                              remote_scheduling& into) const noexcept {
    const client_share& client = *its_flow.client;
    into.client = policy_.is_fair ? std::optional{client.key.client} : std::nullopt;
    into.expected_cost = job.size.cost;
    into.weight = client.weight / static_cast<double>(client.routes.size() + (its_flow.is_linked() ? 0 : 1));
    into.slots = remote_slots(job.options);
    into.min_share_percent = policy_.min_share_percent;
}

async::duration job_queue::time_to_reserve(const job_record& job, flow& its_flow,
                                           async::time_point due) noexcept {
    if (batches_here(job)) {
        return time_of_own_batch(job, due - job.arrival());
    }
    return policy_.is_fair ? its_flow.time_to_reserve(due - job.arrival()) : job.estimate->typical();
}

async::duration job_queue::expected_cost(const job_record& job) noexcept {
    if (!job.options.batch) {
        return job.estimate->mean();
    }
    return batches_here(job)
               ? share_of_batch(job)
               : job.estimate->mean() / static_cast<async::duration::rep>(remote_slots(job.options));
}

async::duration job_queue::predict_wait(const job_record& job, const flow& its_flow) noexcept {
    const priority level = job.options.level;
    const load ahead = waiting(has_priorities_ ? level : priority::lowest);
    if (ahead.jobs + running_.jobs < workers()) {
        return {};
    }
    auto sharing = static_cast<async::duration::rep>(std::max<std::size_t>(workers(), 1));
    async::duration work = ahead.cost;
    const client_share& client = *its_flow.client;
    if (const auto found = lanes_.find(client.key.lane); policy_.is_fair && found != lanes_.end()) {
        // Of the jobs that share its lane and level, only those that fair queueing would serve first count.
        const fair_set<client_share>& peers = found->second.at(order_level(level)).clients;
        async::duration own = its_flow.waiting.cost;
        own += client.routes.work_of_others(its_flow, own);
        own += peers.work_of_others(client, own);
        const bool has_one_worker = client.key.lane.affinity && backend_->usage.shards > 0;
        work = has_one_worker ? own * sharing : work - peers.waiting().cost + own;
        if (has_least_shares()) {
            work = std::min(work, own * 100 / policy_.min_share_percent);
        }
    }
    if (batches_here(job)) {
        return wait_for_batch(job, work);
    }
    // Running jobs are half done on average. The margin keeps the last in line from just missing.
    return std::chrono::duration_cast<async::duration>((work + running_.cost / 2) / sharing * 1.25 *
                                                       slowdown(job.submitted));
}

/// True at most once a minute.
bool job_queue::is_standing(const job_record& job, async::time_point now) noexcept {
    constexpr std::chrono::seconds long_enough{3};
    if (waiting_total_.jobs == 0 || now - waiting_since_ < long_enough || now < next_warning_ ||
        job.deadline != no_deadline || job.expected_hang_up != no_deadline ||
        !job.options.client_is_waiting) {
        return false;
    }
    next_warning_ = now + std::chrono::minutes{1};
    return true;
}

std::optional<job_outcome> job_queue::refusal_in_advance(const job_options& options,
                                                         const async::io_context& origin) {
    const queue_lock held{mutex_, std::try_to_lock};
    if (!held || !backend_ || !policy_.is_fair ||
        !lack_of_room(room_for(options, options.bytes), options.level)) {
        return std::nullopt;
    }
    return refusal_for_room(flow_for(options, origin), room_for(options, options.bytes));
}

}  // namespace sluice::detail
