#include <algorithm>

#include "queue/job_queue.hpp"

namespace sluice::detail {

namespace {

job_record& next_job(lane::level_queue& queue) noexcept {
    return static_cast<job_record&>(queue.clients.next().routes.next().jobs.front());
}

}  // namespace

job_record* job_queue::redeem_ticket(lane& from, priority level) noexcept {
    ended_jobs expired;
    const queue_lock held = lock();
    job_record* chosen = nullptr;
    if (from.key.generation == generation_ && running_on_old_backends_ > 0 && running_locally_ >= workers()) {
        // `threads` bounds the old and the new backend together, or reloads in a row would multiply it.
        has_withheld_tickets_ = true;
    } else {
        for (job_record* next = nullptr; !chosen && (next = next_for_ticket(from, level)) != nullptr;) {
            if (next->options.batch) {
                chosen = start_batch(*next, expired);
            } else if (try_start(*next, reason_not_to_start(*next), expired)) {
                chosen = next;
            }
        }
    }
    return_ticket(from, level);
    return chosen;
}

std::optional<job_kind> job_queue::peek_kind(lane& from, priority level) noexcept {
    const queue_lock held = lock();
    const job_record* const next = next_for_ticket(from, level);
    return next ? std::optional{next->options.kind} : std::nullopt;
}

job_record* job_queue::next_for_ticket(lane& from, priority level) const noexcept {
    lane::level_queue* const queue = mixes_levels(from) ? from.next_level() : &from.at(level);
    return queue && queue->jobs() > 0 ? &next_job(*queue) : nullptr;
}

void job_queue::drop_ticket(lane& from, priority level) noexcept {
    ended_jobs shed;
    const queue_lock held = lock();
    lane::level_queue* const queue =
        mixes_levels(from) && from.at(level).jobs() == 0 ? from.next_level() : &from.at(level);
    if (queue && (mixes_levels(from) ? from.spare_tickets() : queue->spare_tickets()) <= 0) {
        const auto by_jobs = [](const fair_node& each) { return each.waiting.jobs; };
        shed_newest(queue->clients.largest(by_jobs).routes.largest(by_jobs), shed);
    }
    return_ticket(from, level);
}

/// Whether any ticket of the lane may serve any level, as least shares require. An old lane may have had
/// them.
bool job_queue::mixes_levels(const lane& subject) const noexcept {
    return has_least_shares() || subject.key.generation != generation_;
}

ticket_batch job_queue::configure(const queue_policy& policy, std::shared_ptr<installed_backend> next) {
    const queue_lock held = lock();
    const bool reorders = policy.is_fair != policy_.is_fair ||
                          (policy.min_share_percent > 0) != (policy_.min_share_percent > 0);
    policy_ = policy;
    gauges_.is_fair = policy.is_fair;
    gauges_.is_paced = policy.is_paced;
    if (next == backend_ && !reorders) {
        return {};
    }
    const bool can_take_over = next && next->local && next->concurrency() != installed_backend::unlimited;
    running_on_old_backends_ = 0;
    ticket_batch tickets =
        has_withheld_tickets_ && !can_take_over ? replace_withheld_tickets() : ticket_batch{};
    backend_.swap(next);
    ++generation_;
    tickets_ = {};
    running_on_old_backends_ = running_locally_;
    has_withheld_tickets_ = false;
    has_priorities_ = backend_ && backend_->has_priorities();
    gauges_.workers = backend_ ? backend_->concurrency() : 0;
    gauges_.has_shared_queue = backend_ && !backend_->usage.uses_affinity;

    if (can_take_over) {
        tickets = move_waiting_jobs();
    }
    std::erase_if(lanes_, [](const auto& entry) { return entry.second.is_unused(); });
    return tickets;
}

/// Gives the jobs that wait for earlier local backends to the present one. Their old tickets then do nothing.
ticket_batch job_queue::move_waiting_jobs() {
    std::multimap<async::time_point, job_record*> moving;
    for (clients_by_size& level : clients_) {
        for (client_share& client : level) {
            for (flow& each : client.flows) {
                for (auto& hook : each.jobs) {
                    if (auto& job = static_cast<job_record&>(hook); job.backend->local) {
                        moving.emplace(job.submitted, &job);
                    }
                }
            }
        }
    }
    ticket_batch batch{backend_, {}};
    for (const auto& [submitted, job] : moving) {
        dequeue(*job);
        release(*job);
        flow& its_flow = flow_for(job->options, job->origin());
        job->estimate = policy_.is_fair ? &its_flow.cost() : &flows_.history_of(job->options.kind).cost;
        job->its_lane = &lane_for(its_flow.client->key.lane);
        enqueue(*job, its_flow);
        batch.tickets.push_back(issue_ticket(*job->its_lane, job->order_level, job->options.affinity));
    }
    return batch;
}

/// A job has finished, so a ticket may now find room. While old backends are still at work, most would not.
ticket_batch job_queue::replace_withheld_tickets() {
    ticket_batch batch{backend_, {}};
    has_withheld_tickets_ = running_on_old_backends_ > 0;
    for (std::size_t index = priority_count; index-- > 0;) {
        for (auto& [key, each] : lanes_) {
            lane::level_queue& queue = each.levels[index];
            const std::ptrdiff_t missing = key.generation == generation_ ? -queue.spare_tickets() : 0;
            for (std::ptrdiff_t count = has_withheld_tickets_ ? std::min<std::ptrdiff_t>(missing, 1)
                                                              : missing;
                 count > 0; --count) {
                batch.tickets.push_back(
                    issue_ticket(each, static_cast<priority>(index), next_job(queue).options.affinity));
            }
        }
    }
    return batch;
}

lane& job_queue::lane_for(const lane_key& key) {
    lane& found = lanes_[key];
    found.key = key;
    return found;
}

/// The lane that most jobs use is kept, to save an allocation for each.
void job_queue::erase_if_unused(lane& candidate) noexcept {
    if (const lane_key key = candidate.key; key != lane_key{generation_} && candidate.is_unused()) {
        lanes_.erase(key);
    }
}

/// A job uses the ticket of a cancelled one only if there are plenty and no worker is idle. A backend with a
/// queue for each worker may have left a spare ticket behind a long job.
bool job_queue::needs_ticket(lane& target, priority level) const noexcept {
    const std::ptrdiff_t spare = target.at(level).spare_tickets();
    if (spare <= 0 || target.spare_tickets() <= 0) {
        return true;
    }
    const bool may_help = static_cast<std::size_t>(spare) < workers() || running_.jobs < workers();
    return may_help && !holds_too_many_tickets(level);
}

/// A spare ticket serves only its own affinity. With every worker stuck, clients that give up and retry with
/// new affinities would otherwise fill the memory with tickets.
bool job_queue::holds_too_many_tickets(priority level) const noexcept {
    return tickets_[index_of(level)] >=
           waiting_total_.jobs + std::max<std::size_t>(16 * policy_.max_queue, 4096);
}

ticket job_queue::issue_ticket(lane& target, priority level, std::optional<std::uint64_t> affinity) {
    ++target.at(level).tickets;
    ++tickets_[index_of(level)];
    return {shared_from_this(), target, level, affinity};
}

void job_queue::return_ticket(lane& from, priority level) noexcept {
    --from.at(level).tickets;
    if (from.key.generation == generation_) {
        --tickets_[index_of(level)];
    }
    erase_if_unused(from);
}

}  // namespace sluice::detail
