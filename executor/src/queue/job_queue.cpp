#include "queue/job_queue.hpp"

#include <algorithm>
#include <cassert>

namespace sluice::detail {

namespace {

bool is_unused(const lane& candidate) noexcept {
    return std::ranges::all_of(candidate.levels,
                               [](const auto& level) { return level.tickets == 0 && level.jobs.empty(); });
}

}  // namespace

job_record* job_queue::redeem_ticket(lane& from, priority level) noexcept {
    ended_jobs expired;
    const queue_lock held = lock();
    job_record* chosen = nullptr;
    for (job_list& jobs = from.at(level).jobs; !chosen && !jobs.empty();) {
        job_record& next = jobs.front();
        if (try_start(next, next.is_probe ? async::duration{} : next.estimate->typical(), expired)) {
            chosen = &next;
        }
    }
    return_ticket(from, level);
    return chosen;
}

void job_queue::drop_ticket(lane& from, priority level) noexcept {
    ended_jobs shed;
    const queue_lock held = lock();
    if (lane::level_queue& queue = from.at(level); queue.jobs.size() >= queue.tickets) {
        shed_job(queue.jobs.back(), shed);
    }
    return_ticket(from, level);
}

bool job_queue::start_remote(job_record& job) noexcept {
    ended_jobs expired;
    const queue_lock held = lock();
    lane* const from = job.waits_in;
    if (!from) {
        return false;
    }
    const bool started = try_start(job, {}, expired);
    erase_if_unused(*from);
    return started;
}

void job_queue::remove(const queue_lock&, job_record& job) noexcept {
    assert(job.state == job_state::ended);
    if (lane* const from = job.waits_in) {
        dequeue(job);
        erase_if_unused(*from);
    }
}

void job_queue::finish(const queue_lock&, job_record& job) noexcept {
    const job_state last = job.state.exchange(job_state::ended);
    assert(last == job_state::running || last == job_state::overrun || last == job_state::withdrawn);
    running_ -= job.size;
    update_gauges();
    if (job.outcome != job_outcome::ran || last == job_state::withdrawn) {
        return;
    }
    const async::duration cost = job.finished - job.started;
    job.is_probe&& job.finished < job.deadline ? job.estimate->start_over(cost) : job.estimate->learn(cost);
    job.estimate->put_off_probe(job.finished);
}

void job_queue::set_limits(const admission_limits& limits) {
    const queue_lock held = lock();
    limits_ = limits;
}

void job_queue::set_backend(std::shared_ptr<installed_backend> next) {
    const queue_lock held = lock();
    backend_.swap(next);
    ++generation_;
    tickets_ = {};
    std::erase_if(lanes_, [](const auto& entry) { return is_unused(entry.second); });
}

lane& job_queue::lane_for(const job_record& job) {
    const lane::key_type key{generation_, job.options.affinity,
                             workers() == installed_backend::unlimited ? &job.origin() : nullptr};
    lane& found = lanes_[key];
    found.key = key;
    return found;
}

/// The lane that most jobs use is kept, to save an allocation for each.
void job_queue::erase_if_unused(lane& candidate) noexcept {
    const lane::key_type key = candidate.key;
    if (key != lane::key_type{generation_, std::nullopt, nullptr} && is_unused(candidate)) {
        lanes_.erase(key);
    }
}

void job_queue::return_ticket(lane& from, priority level) noexcept {
    --from.at(level).tickets;
    if (from.key.generation == generation_) {
        --tickets_[static_cast<std::size_t>(level)];
    }
    erase_if_unused(from);
}

void job_queue::enqueue(job_record& job, lane& target) noexcept {
    job.waits_in = &target;
    target.at(job.options.level).jobs.push_back(job);
    waiting_[static_cast<std::size_t>(job.options.level)] += job.size;
    update_gauges();
}

void job_queue::dequeue(job_record& job) noexcept {
    job_list& jobs = std::exchange(job.waits_in, nullptr)->at(job.options.level).jobs;
    jobs.erase(jobs.iterator_to(job));
    waiting_[static_cast<std::size_t>(job.options.level)] -= job.size;
    update_gauges();
}

/// Takes the job out of the queue. False if it was cancelled meanwhile, or can no longer finish in time.
bool job_queue::try_start(job_record& job, async::duration expected_cost, ended_jobs& expired) noexcept {
    dequeue(job);
    job.started = job.origin().now();
    if (job.started + expected_cost >= job.deadline) {
        if (job.try_end_waiting(job_outcome::expired)) {
            expired.add(job);
        }
        return false;
    }
    if (job_state expected = job_state::waiting;
        !job.state.compare_exchange_strong(expected, job_state::running)) {
        return false;
    }
    running_ += job.size;
    update_gauges();
    return true;
}

void job_queue::shed_job(job_record& job, ended_jobs& shed) noexcept {
    dequeue(job);
    if (job.try_end_waiting(job_outcome::shed)) {
        shed.add(job);
    }
}

load job_queue::waiting(priority from) const noexcept {
    load sum;
    for (auto level = static_cast<std::size_t>(from); level < priority_count; ++level) {
        sum += waiting_[level];
    }
    return sum;
}

void job_queue::update_gauges() noexcept {
    const load all = waiting();
    gauges_.waiting_jobs.store(all.jobs, std::memory_order_relaxed);
    gauges_.waiting_bytes.store(all.bytes, std::memory_order_relaxed);
    gauges_.running_jobs.store(running_.jobs, std::memory_order_relaxed);
}

}  // namespace sluice::detail
