#include "admission.hpp"

#include <algorithm>

namespace sluice::detail {

namespace {

/// A backend keeps a revoked job's ticket until a worker reaches it. With every worker stuck, clients
/// that give up and retry would otherwise fill the memory with those.
std::size_t max_revoked_tickets(const admission_limits& limits) {
    return std::max<std::size_t>(16 * limits.max_queue, 4096);
}

}  // namespace

std::optional<job_end> admission::admit(claim& asking, const job_terms& terms) {
    const std::scoped_lock lock{mutex_};
    if (!current_) {
        return job_end::shed;
    }
    const std::size_t workers = current_->engine->concurrency();
    asking.weight.bytes += current_->remote ? terms.bytes_on_disk : 0;
    if (*current_->revoked_tickets >= max_revoked_tickets(limits_)) {
        return job_end::queue_full;
    }
    if (const auto refusal = lack_of_room(asking, asking.level, workers)) {
        return refusal;
    }

    asking.estimate = &estimates_[terms.kind];
    asking.weight.cost = asking.estimate->mean();
    const async::time_point arrival = terms.arrival.value_or(asking.submitted);
    if (const async::duration allowed = terms.deadline.value_or(limits_.deadline);
        allowed > async::duration{} && allowed < async::time_point::max() - arrival) {
        asking.deadline = arrival + allowed;
        if (!in_time(asking, workers)) {
            return job_end::too_late;
        }
    }

    while (const auto refusal = lack_of_room(asking, priority::lowest, workers)) {
        if (!shed_one_below(asking.level)) {
            return refusal;
        }
    }

    asking.accept(backlog_, *current_);
    ++current_->jobs;
    accepted_[static_cast<std::size_t>(asking.level)].push_back(asking);
    return std::nullopt;
}

/// Judges as if no job below `from` were waiting.
std::optional<job_end> admission::lack_of_room(const claim& asking, priority from,
                                               std::size_t workers) const {
    const load waiting = backlog_.waiting(from);
    const std::size_t unfinished = waiting.jobs + backlog_.running().jobs;
    if (unfinished < workers) {
        return std::nullopt;
    }
    if (unfinished - workers >= limits_.max_queue) {
        return job_end::queue_full;
    }
    if (waiting.bytes + asking.weight.bytes > limits_.max_queue_bytes) {
        return job_end::bytes_full;
    }
    return std::nullopt;
}

bool admission::in_time(claim& asking, std::size_t workers) const {
    const load ahead = backlog_.waiting(current_->engine->has_priorities() ? asking.level : priority::lowest);
    const load running = backlog_.running();
    const async::duration remaining = asking.deadline - asking.submitted;
    cost_estimate& estimate = *asking.estimate;

    async::duration wait{};
    if (ahead.jobs + running.jobs >= workers) {
        // Running jobs are half done on average. The margin keeps the last in line from just missing.
        wait = (ahead.cost + running.cost / 2) /
               static_cast<async::duration::rep>(std::max<std::size_t>(workers, 1));
        wait += wait / 4;
    }
    // Only running a job can show that its kind has become quicker. A kind that barely fits needs that
    // too, as its jobs may all expire on leaving the queue.
    const async::duration cost = estimate.typical();
    asking.is_probe =
        cost + cost / 4 >= remaining && wait < remaining && estimate.take_probe(asking.submitted);
    return asking.is_probe || wait + cost < remaining;
}

bool admission::shed_one_below(priority level) {
    for (std::size_t lower = 0; lower < static_cast<std::size_t>(level); ++lower) {
        for (auto& queue = accepted_[lower]; !queue.empty();) {
            claim& newest = queue.back();
            queue.pop_back();
            if (newest.revoke(job_end::shed)) {
                return true;
            }
        }
    }
    return false;
}

bool admission::settle(claim& ended, bool representative) {
    const std::scoped_lock lock{mutex_};
    ended.unlink();
    if (representative) {
        const async::duration cost = ended.finished - ended.started;
        if (ended.is_probe && ended.finished < ended.deadline) {
            ended.estimate->start_over(cost);
        } else {
            ended.estimate->learn(cost);
        }
        ended.estimate->put_off_probe(ended.finished);
    }
    return --ended.backend->jobs == 0 && ended.backend != current_.get();
}

void admission::set_limits(const admission_limits& limits) {
    const std::scoped_lock lock{mutex_};
    limits_ = limits;
}

void admission::replace_backend(std::unique_ptr<installed_backend> next) {
    const std::scoped_lock lock{mutex_};
    if (current_) {
        replaced_.push_back(std::move(current_));
    }
    current_ = std::move(next);
}

std::vector<std::unique_ptr<installed_backend>> admission::take_idle_backends() {
    std::vector<std::unique_ptr<installed_backend>> idle;
    const std::scoped_lock lock{mutex_};
    for (auto& each : replaced_) {
        if (each->jobs == 0) {
            idle.push_back(std::move(each));
        }
    }
    std::erase(replaced_, nullptr);
    return idle;
}

}  // namespace sluice::detail
