#include "fairness/admission_policy.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {

void admission_policy::assess(queue_entry& job, flow& its_flow) const {
    const job_options& options = job.submission.options;
    job.estimate = &its_flow.history->cost();
    job.admitting_flow = &order_->admitting_flow_for(options, its_flow);
    job.own_deadline = deadline_after(job.submission.arrival(), options.timeout.value_or(limits.timeout));
    job.deadline = std::min(
        job.own_deadline,
        deadline_after(job.submission.arrival(), options.caller_timeout.value_or(async::duration{})));
    // A request that has begun is half done on average.
    const async::duration later = options.client_is_waiting && !options.has_sibling
                                      ? job.admitting_flow->history->cost_of_later_steps()
                                      : async::duration{};
    job.size = {1, options.bytes, job.estimate->mean() + (options.continues ? later / 2 : later)};
    job.is_protected = job.skips_estimates = job.skips_patience = options.continues;
    job.expected_hang_up = no_deadline;
    job.is_cost_probe = false;
}

/// Refuses a job that would miss its deadline, or whose client would hang up first. It may hold it as a
/// probe.
verdict admission_policy::check_time(queue_entry& job, flow& its_flow, async::time_point now,
                                     group_forecast* group) const noexcept {
    const async::time_point arrival = job.submission.arrival();
    if (job.submission.was_held) {
        its_flow.history->on_probe_outlasted(now - arrival, now);
    }
    job.skips_estimates = order_->unfinished_jobs() < served_by.workers;
    job.skips_patience = !job.submission.options.client_is_waiting || job.submission.was_held;
    patience_estimate* const patience = job.skips_patience ? nullptr : its_flow.history->patience(now);
    job.skips_patience = job.skips_patience || (patience && its_flow.is_on_trial());
    job.expected_hang_up = patience && !job.skips_patience ? arrival + *patience->limit(now) : no_deadline;
    const async::time_point due = std::min(job.deadline, job.expected_hang_up);
    if (due == no_deadline) {
        return {};
    }

    const async::duration reserve =
        group ? group->run_time(job, due - arrival) : its_flow.history->time_to_reserve(due - arrival);
    verdict result{.max_wait = due - now - reserve, .is_limited_by_patience = due != job.deadline};
    const auto hold_as_probe = [&] {
        if (patience->on_refusal(now) && arrival + patience->probe_hold() < job.deadline) {
            result.hold_until = arrival + patience->probe_hold();
        }
        return result.hold_until.has_value();
    };
    // A job that was refused elsewhere cannot be held any more, so the flow's next one stands in for it.
    const bool stands_in =
        std::exchange(its_flow.history->was_refused_remotely, false) && due != job.deadline;
    if ((stands_in && hold_as_probe()) || job.skips_estimates) {
        return result;
    }

    // Only running a job can show that its kind has become quicker. A kind that barely fits needs that too,
    // as its jobs may all expire on leaving the queue.
    const async::duration wait = predict_wait(job, its_flow, group);
    job.is_cost_probe = !group && job.estimate->typical() * 5 / 4 >= due - now && wait < due - now &&
                        job.estimate->take_probe(now);
    if (job.is_cost_probe) {
        job.skips_estimates = true;
        result.max_wait = due - now;
    } else if (now + wait + reserve < due) {
        return result;
    } else if (due == job.deadline) {
        result.refusal = job_outcome::too_late;
    } else if (!hold_as_probe()) {
        result.refusal = job_outcome::impatient;
    }
    return result;
}

async::duration admission_policy::predict_wait(const queue_entry& job, const flow& its_flow,
                                               group_forecast* group) const noexcept {
    const load ahead =
        order_->waiting_from(served_by.has_priorities ? job.submission.options.level : priority::lowest);
    if (ahead.jobs + order_->running().jobs < served_by.workers) {
        return {};
    }
    async::duration work = ahead.cost;
    const client_share& client = *its_flow.client;
    if (const auto found = order_->lanes().find(client.key.lane); found != order_->lanes().end()) {
        // Of the jobs that share its lane and level, only those that fair queueing would serve first count.
        const fair_set<client_share>& peers = found->second.at(job.order_level).clients;
        async::duration own = its_flow.waiting.cost;
        own += client.routes.work_of_others(its_flow, own);
        own += peers.work_of_others(client, own);
        const bool has_one_worker = client.key.lane.affinity && served_by.pins_lanes;
        work = has_one_worker ? own * served_by.sharing() : work - peers.waiting().cost + own;
        if (order_->min_share_percent > 0) {
            work = std::min(work, own * 100 / order_->min_share_percent);
        }
    }
    if (served_by.is_local && order_->overload.is_overloaded_for(job)) {
        work = {};  // The newest goes first.
    }
    // Running jobs are half done on average. The margin keeps the last in line from just missing.
    const async::duration wait =
        group ? group->wait(job, work) : (work + order_->running().cost / 2) / served_by.sharing() * 5 / 4;
    return std::chrono::duration_cast<async::duration>(wait * served_by.slowdown);
}

async::time_point admission_policy::due_time(queue_entry& job, async::time_point now) noexcept {
    // The limit may have been learnt since the job arrived.
    const patience_estimate* const patience =
        job.skips_patience || job.skips_estimates ? nullptr : job.its_flow->history->patience(now);
    const bool may_hang_up = patience && now - job.submission.arrival() < patience->probe_hold();
    job.expected_hang_up = may_hang_up ? job.submission.arrival() + *patience->limit(now) : no_deadline;
    return std::min(job.deadline, job.expected_hang_up);
}

std::optional<job_outcome> admission_policy::reason_not_to_start(queue_entry& job,
                                                                 async::time_point now) const noexcept {
    if (now >= job.deadline) {
        return job_outcome::expired;
    }
    const async::time_point due = job.skips_estimates ? no_deadline : due_time(job, now);
    if (due == no_deadline) {
        return std::nullopt;
    }
    // A worker that has nothing else to do tries any job that has a chance.
    const bool others_need_worker = order_->unfinished_jobs() > served_by.workers;
    const async::duration needed =
        others_need_worker ? job.its_flow->history->time_to_reserve(due - job.submission.arrival())
                           : job.estimate->lowest();
    if (now + needed < due || (!others_need_worker && now + needed < job.deadline)) {
        return std::nullopt;
    }
    return due == job.deadline ? job_outcome::expired : job_outcome::impatient;
}

void admission_policy::learn_hang_up(queue_entry& job, async::time_point now) noexcept {
    order_->overload.on_timeout(job, now - job.submission.arrival());
    if (job.submission.options.client_is_waiting && !job.submission.options.continues) {
        job.its_flow->history->on_hang_up(now - job.submission.arrival(), now - job.submission.arrival(),
                                          now);
    }
}

void admission_policy::learn(queue_entry& job, async::time_point finished, bool is_complete,
                             std::optional<async::time_point> hung_up) noexcept {
    const async::duration cost = finished - job.started + job.surcharge;
    flow_history& history = *job.its_flow->history;
    if (job.is_cost_probe && is_complete) {
        job.estimate->start_over(cost);
    } else {
        history.learn_cost(cost, is_complete, !job.submission.options.continues);
    }
    job.estimate->postpone_probe(finished);
    if (!job.submission.options.client_is_waiting) {
        return;
    }
    if (job.submission.options.continues) {
        job.admitting_flow->history->learn_later_step(job.submission.options.began_as ? cost
                                                                                      : async::duration{});
    } else if (is_complete) {
        history.on_answer(finished - job.submission.arrival(), finished);
    } else if (hung_up) {
        history.on_hang_up(*hung_up - job.submission.arrival(), job.started - job.submission.arrival(),
                           finished);
    }
}

}  // namespace sluice::detail
