#include "queue/job_queue.hpp"

#include <algorithm>
#include <cassert>
#include <map>

#include <sluice/executor/detail/request_context.hpp>

namespace sluice::detail {

admission job_queue::admit(const queue_lock&, job_record& job, ended_jobs& shed) {
    assert(job.state() == job_state::admitting);
    if (!backend_) {
        job.deadline = job.expected_hang_up = no_deadline;
        return {{job_outcome::shed}};
    }
    const job_options& options = job.submission.options;
    if (options.is_closure && backend_->isolates_jobs) {
        job.deadline = job.expected_hang_up = no_deadline;
        return {{job_outcome::unsendable}};
    }
    const async::time_point now = job.submission.was_held ? job.origin_->now() : job.submission.submitted;
    capacity& served_by = policy_.served_by;
    served_by.workers = backend_->concurrency();
    served_by.slowdown = pacing_.slowdown(now, served_by.workers);
    gauges_.workers.store(served_by.workers, std::memory_order_relaxed);

    flow& its_flow = flow_for(options, *job.origin_);
    const bool batches_here = options.batch && backend_->local;  // Worker processes form their own batches.
    job.order_level = order_level(options);
    policy_.assess(job, its_flow);
    if (batches_here) {
        job.size.cost = batches_.share_of_batch(job);
    } else if (backend_->remote) {
        job.size.bytes += options.bytes_on_disk;
        job.size.cost /= static_cast<async::duration::rep>(remote_slots(options));
    }
    if (its_flow.client->key.lane.affinity == spare_affinity) {
        job.size.cost = {};  // No request waits for it.
    }
    admission result{
        policy_.judge(job, its_flow, now, batches_here ? &batches_ : nullptr,
                      [&](queue_entry& victim) { end_waiting(record_of(victim), job_outcome::shed, shed); })};
    if (result.refusal || result.hold_until) {
        return result;
    }

    lane& target = order_.lane_for(its_flow.client->key.lane);
    if (backend_->remote) {
        result.scheduling = scheduling_for(job, its_flow, result);
    } else if (tickets_.needs_ticket(target, job.order_level)) {
        if (!options.continues && tickets_.has_too_many(job.order_level)) {
            order_.erase_if_unused(target);
            return {{job_outcome::queue_full}};
        }
        result.new_ticket = issue_ticket(target, job.order_level, options);
        result.may_linger = batches_here && batches_.may_linger(job);
    }
    job.state_.store(job_state::waiting, std::memory_order_release);
    enqueue(job, its_flow, target);
    return result;
}

/// A remote queue has one level of flows, so a client's routes get their parts of its weight here.
remote_scheduling job_queue::scheduling_for(const job_record& job, const flow& its_flow,
                                            const verdict& judged) const noexcept {
    const client_share& client = *its_flow.client;
    return {
        .client = client.key.client,
        .expected_cost = job.size.cost,
        .weight = client.weight / static_cast<double>(client.routes.size() + (its_flow.is_linked() ? 0 : 1)),
        .max_wait = judged.max_wait,
        .is_limited_by_patience = judged.is_limited_by_patience,
        .min_share_percent = order_.min_share_percent,
        .slots = remote_slots(job.submission.options)};
}

std::optional<job_outcome> job_queue::refusal_in_advance(const job_options& options,
                                                         const async::io_context& origin) {
    const queue_lock held{mutex_, std::try_to_lock};
    if (!held || !backend_ || !policy_.is_full_for(options)) {
        return std::nullopt;
    }
    return policy_.refusal_in_advance(options, flow_for(options, origin));
}

std::optional<job_outcome> job_queue::judge_ahead(const job_options& options,
                                                  const async::io_context& origin) {
    const queue_lock held{mutex_, std::try_to_lock};
    if (!held || !backend_) {
        return std::nullopt;
    }
    const job_submission submission{options, origin.now()};
    queue_entry stand_in{submission};
    policy_.assess(stand_in, flow_for(options, origin));
    return policy_.judge_ahead(stand_in, submission.submitted);
}

bool job_queue::has_other_route_waiting(std::uintptr_t route) {
    const queue_lock held{mutex_, std::try_to_lock};
    return held && std::ranges::any_of(order_.all_waiting(), [route](const queue_entry* each) {
               return each->submission.options.kind.route != route && !each->submission.options.is_background;
           });
}

void job_queue::remove(const queue_lock&, job_record& job) noexcept {
    assert(job.state() == job_state::ended);
    const bool has_hung_up = job.ending().outcome == job_outcome::cancelled && job.hung_up_;
    if (job.its_flow) {
        job.its_flow->history->was_refused_remotely |= job.ending().outcome == job_outcome::impatient;
        if (has_hung_up) {
            policy_.learn_hang_up(job, *job.hung_up_);
        } else if (job.ending().outcome == job_outcome::expired && job.deadline != no_deadline) {
            policy_.learn_expiry(job);
        }
        dequeue(job);
    } else if (job.submission.was_held && has_hung_up && backend_) {
        flow_for(job.submission.options, *job.origin_).history->on_probe_hung_up(*job.hung_up_);
    }
}

ticket_batch job_queue::configure(const queue_policy& settings, std::shared_ptr<installed_backend> next) {
    const queue_lock held{mutex_};
    const bool has_priorities = next && next->has_priorities();
    const int min_share_percent = has_priorities ? settings.min_share_percent : 0;
    const bool reorders = (min_share_percent > 0) != (order_.min_share_percent > 0);
    policy_.limits = settings.limits;
    gauges_.timeout = settings.limits.timeout;
    order_.min_share_percent = min_share_percent;
    pacing_.is_on = settings.is_paced;
    if (next == backend_ && !reorders) {
        return {};
    }
    const bool can_take_over = next && next->local && next->concurrency() != installed_backend::unlimited;
    ticket_batch tickets =
        tickets_.has_withheld() && !can_take_over ? replace_withheld_tickets(true) : ticket_batch{};
    backend_.swap(next);
    tickets_.begin_generation(backend_ && backend_->has_spare_workers);
    policy_.served_by = {.workers = backend_ ? backend_->concurrency() : 0,
                         .has_priorities = has_priorities,
                         .pins_lanes = backend_ && backend_->traits.shards > 0,
                         .is_local = backend_ && backend_->local,
                         .has_queue = backend_ && backend_->concurrency() != installed_backend::unlimited};
    gauges_.workers = policy_.served_by.workers;
    gauges_.has_shared_queue = backend_ && !backend_->traits.uses_affinity;
    if (can_take_over) {
        tickets = move_waiting_jobs();
    }
    std::erase_if(order_.lanes(), [](const auto& entry) { return entry.second.is_unused(); });
    return tickets;
}

/// Gives the jobs that wait for earlier local backends to the present one. Their old tickets then do nothing.
ticket_batch job_queue::move_waiting_jobs() {
    std::multimap<async::time_point, job_record*> moving;
    for (queue_entry* const each : order_.all_waiting()) {
        if (job_record& job = record_of(*each); job.backend->local && !stays_behind(job.submission.options)) {
            moving.emplace(job.submission.submitted, &job);
        }
    }
    ticket_batch batch{backend_, {}};
    for (const auto& [submitted, job] : moving) {
        dequeue(*job);
        flow& its_flow = flow_for(job->submission.options, *job->origin_);
        job->estimate = &its_flow.history->cost();
        job->admitting_flow = &order_.admitting_flow_for(job->submission.options, its_flow);
        job->order_level = order_level(job->submission.options);
        enqueue(*job, its_flow, order_.lane_for(its_flow.client->key.lane));
        batch.tickets.push_back(issue_ticket(*job->its_lane, job->order_level, job->submission.options));
    }
    return batch;
}

ticket_batch job_queue::replace_withheld_tickets(bool replaces_all) {
    ticket_batch batch{backend_, {}};
    for (const auto& [target, level] : tickets_.take_withheld(replaces_all)) {
        batch.tickets.push_back(
            issue_ticket(*target, level, order_.next(target->at(level))->submission.options));
    }
    return batch;
}

executor_activity job_queue::activity(std::size_t max_jobs) {
    executor_activity now;
    now.running.reserve(max_jobs);
    const queue_lock held{mutex_};
    now.backend = backend_ ? backend_->name : "";
    now.is_remote = backend_ && backend_->remote;
    for (auto each = on_workers_.begin(); each != on_workers_.end() && now.running.size() < max_jobs;
         ++each) {
        const job_options& options = each->submission.options;
        const job_state state = static_cast<const job_record&>(*each).state();
        now.running.push_back({.kind = options.kind,
                               .started = each->started,
                               .client = options.client,
                               .batch_label = std::string{options.batch ? options.batch->label : ""},
                               .is_background = options.is_background,
                               .is_unwanted = state == job_state::overrun || state == job_state::withdrawn});
    }
    return now;
}

async::duration job_queue::backlog() const noexcept {
    return gauges_.waiting_cost.load() /
           static_cast<async::duration::rep>(std::clamp<std::size_t>(workers(), 1, 1U << 20U));
}

bool job_queue::stays_behind(const job_options& options) const noexcept {
    return options.pin && options.pin->backend && options.pin->backend != backend_ && backend_->local &&
           workers() != installed_backend::unlimited;
}

flow& job_queue::flow_for(const job_options& options, const async::io_context& origin) {
    const backend_traits& traits = (stays_behind(options) ? options.pin->backend : backend_)->traits;
    lane_key key = order_.usual_lane;
    key.generation = stays_behind(options) ? options.pin->generation : key.generation;
    if (options.affinity && traits.uses_affinity) {
        key.affinity = traits.shards > 0 ? *options.affinity % traits.shards : *options.affinity;
    }
    if (options.is_background && backend_->has_spare_workers && serves_requests) {
        key.affinity = spare_affinity;
    }
    key.origin = workers() == installed_backend::unlimited ? &origin : nullptr;
    // Redis gives each new flow a turn at once, so there made-up names would gain.
    return order_.flow_for({options.client, options.level, key}, options.kind, options.weight,
                           backend_->local ? options.client_behind : 0);
}

priority job_queue::order_level(const job_options& options) const noexcept {
    return backend_->traits.uses_level ? options.level : priority::normal;
}

void job_queue::enqueue(job_record& job, flow& its_flow, lane& its_lane) {
    const job_options& options = job.submission.options;
    job.backend = stays_behind(options) ? options.pin->backend : backend_;
    if (options.pin && job.backend->local && job.backend->traits.uses_affinity &&
        its_lane.key.affinity != spare_affinity) {
        has_pinned.store(true, std::memory_order_relaxed);
        *options.pin = {job.backend, its_lane.key.generation};
    }
    order_.add(job, its_flow, its_lane);
    if (job.submission.options.batch) {
        batches_.on_enqueue(job);
    }
    update_gauges();
}

void job_queue::dequeue(job_record& job) noexcept {
    order_.remove(job);
    if (job.submission.options.batch) {
        batches_.on_dequeue(job);
    }
    update_gauges();
}

void job_queue::end_waiting(job_record& job, job_outcome how, ended_jobs& ended) noexcept {
    dequeue(job);
    if (job.try_end_waiting(how)) {
        ended.add(job);
    }
}

ticket job_queue::issue_ticket(lane& target, priority level, const job_options& options) {
    tickets_.on_issue(target, level);
    return {shared_from_this(), target, level,
            target.key.affinity == spare_affinity ? target.key.affinity : options.affinity};
}

void job_queue::update_gauges() noexcept {
    gauges_.waiting_jobs.store(order_.waiting().jobs, std::memory_order_relaxed);
    gauges_.waiting_bytes.store(order_.waiting().bytes, std::memory_order_relaxed);
    gauges_.waiting_cost.store(order_.waiting().cost, std::memory_order_relaxed);
    gauges_.running_jobs.store(order_.running().jobs, std::memory_order_relaxed);
}

}  // namespace sluice::detail
