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
    job.estimate = &estimates_[options.kind];
    job.size = {1, options.bytes + (backend_->remote ? options.bytes_on_disk : 0), job.estimate->mean()};
    job.deadline =
        deadline_after(options.arrival.value_or(job.submitted), options.timeout.value_or(limits_.timeout));

    if (const auto refusal = lack_of_room(job, options.level)) {
        return {refusal};
    }
    if (job.deadline != no_deadline && !can_finish_in_time(job)) {
        return {job_outcome::too_late};
    }
    while (const auto refusal = lack_of_room(job, priority::lowest)) {
        if (!shed_one_below(options.level, shed)) {
            return {refusal};
        }
    }

    lane& target = lane_for(job);
    admission accepted;
    if (backend_->local && needs_ticket(target, options.level)) {
        if (holds_too_many_tickets(options.level)) {
            erase_if_unused(target);
            return {job_outcome::queue_full};
        }
        ++target.at(options.level).tickets;
        ++tickets_[static_cast<std::size_t>(options.level)];
        accepted.turn.emplace(shared_from_this(), target, options.level, options.affinity);
    }
    job.backend = backend_;
    job.state.store(job_state::waiting, std::memory_order_release);
    enqueue(job, target);
    return accepted;
}

/// Counts only the waiting jobs of level `from` and above.
std::optional<job_outcome> job_queue::lack_of_room(const job_record& job, priority from) const noexcept {
    const load ahead = waiting(from);
    const std::size_t unfinished = ahead.jobs + running_.jobs;
    if (unfinished < workers()) {
        return std::nullopt;
    }
    if (unfinished - workers() >= limits_.max_queue) {
        return job_outcome::queue_full;
    }
    if (ahead.bytes + job.size.bytes > limits_.max_queue_bytes) {
        return job_outcome::bytes_full;
    }
    return std::nullopt;
}

bool job_queue::can_finish_in_time(job_record& job) const noexcept {
    const load ahead = waiting(backend_->has_priorities() ? job.options.level : priority::lowest);
    const async::duration remaining = job.deadline - job.submitted;

    async::duration wait{};
    if (ahead.jobs + running_.jobs >= workers()) {
        // Running jobs are half done on average. The margin keeps the last in line from just missing.
        wait = (ahead.cost + running_.cost / 2) /
               static_cast<async::duration::rep>(std::max<std::size_t>(workers(), 1));
        wait += wait / 4;
    }
    // Only running a job can show that its kind has become quicker. A kind that barely fits needs that
    // too, as its jobs may all expire on leaving the queue.
    const async::duration cost = job.estimate->typical();
    job.is_probe =
        cost + cost / 4 >= remaining && wait < remaining && job.estimate->take_probe(job.submitted);
    return job.is_probe || wait + cost < remaining;
}

/// Sheds the newest job of the lowest level.
bool job_queue::shed_one_below(priority level, ended_jobs& shed) noexcept {
    for (std::size_t lower = 0; lower < static_cast<std::size_t>(level); ++lower) {
        job_record* newest = nullptr;
        for (auto& [key, each] : lanes_) {
            job_list& jobs = each.levels[lower].jobs;
            if (!jobs.empty() && (!newest || jobs.back().submitted > newest->submitted)) {
                newest = &jobs.back();
            }
        }
        if (newest) {
            lane& from = *newest->waits_in;
            shed_job(*newest, shed);
            erase_if_unused(from);
            return true;
        }
    }
    return false;
}

/// A job uses the ticket of a cancelled one only if there are plenty and no worker is idle. A backend with a
/// queue for each worker may have left a spare ticket behind a long job.
bool job_queue::needs_ticket(lane& target, priority level) const noexcept {
    const lane::level_queue& queue = target.at(level);
    if (queue.tickets <= queue.jobs.size()) {
        return true;
    }
    const bool may_help = queue.tickets - queue.jobs.size() < workers() || running_.jobs < workers();
    return may_help && !holds_too_many_tickets(level);
}

/// A spare ticket serves only its own affinity. With every worker stuck, clients that give up and retry with
/// new affinities would otherwise fill the memory with tickets.
bool job_queue::holds_too_many_tickets(priority level) const noexcept {
    const auto index = static_cast<std::size_t>(level);
    return tickets_[index] >= waiting_[index].jobs + std::max<std::size_t>(16 * limits_.max_queue, 4096);
}

}  // namespace sluice::detail
