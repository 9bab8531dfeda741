#include "dispatch/processes/worker_call.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sluice::detail {

namespace {

/// For a handler to notice its stop token.
constexpr std::chrono::milliseconds grace_before_kill{500};
constexpr std::chrono::milliseconds min_wait_for_unwanted{100};

}  // namespace

call_limits call_limits::of(const isolated_request& asked) {
    const request_data& req = *asked.request;
    const bool only_reads = (req.method_name == "GET" || req.method_name == "HEAD") &&
                            asked.matched->is_idempotent(req.method_name);
    return {req.stop_token(), req.context.origin->clock(), asked.own_deadline,
            asked.matched->options.kill_when_unwanted.value_or(only_reads)};
}

worker_call::worker_call(process_pool& pool, pooled_process& process, std::span<call_limits> limits,
                         stored_job_signals* job) noexcept
    : pool_{&pool},
      process_{&process},
      limits_{limits},
      job_{job},
      max_bytes_{pool.meter.limit_of_job(process)} {
    if (job) {
        process.signals->progress = job->progress.load();
    }
}

worker_call::~worker_call() {
    if (job_) {
        job_->progress = process_->signals->progress.load();
    }
    if (pool_->setup.pacing.has_limit()) {
        pool_->meter.count_cpu_time(*process_);
    }
}

void worker_call::send(const message_view& sent) {
    guard([&] { process_->jobs.send(sent, on_wait_); });
}

message worker_call::receive() {
    return guard([this] {
        for (;; watch()) {
            message received = process_->jobs.receive(on_wait_);
            has_received_ = true;
            if (received.kind != message_kind::turn) {
                return received;
            }
            pool_->meter.count_cpu_time(*process_);
            process_pacing::pause();
            process_->jobs.send({message_kind::turn}, on_wait_);
        }
    });
}

void worker_call::give_up() {
    try {
        throw;
    } catch (const call_aborted&) {
        throw;
    } catch (const link_closed&) {
        const std::string why = fmt::format("the worker process {} {}", process_->pid, process_->end());
        throw call_aborted{why, has_received_ || !process_->jobs.was_left_unread()};
    } catch (...) {
        kill(exit_cause::crash, async::detail::describe(std::current_exception()));
    }
}

void worker_call::kill(exit_cause cause, std::string_view why) {
    process_->cause = cause;
    process_->end();
    throw call_aborted{fmt::format("the worker process {} was killed: {}", process_->pid, why), true};
}

void worker_call::watch() {
    if (process_->has_exited()) {
        // What it has sent can still be read, and then the link ends.
        process_->end();
        return;
    }
    if (job_) {
        job_->progress = process_->signals->progress.load();
    }
    pool_->meter.measure(*process_);
    if (process_->bytes > max_bytes_) {
        kill(exit_cause::memory, fmt::format("it had grown to {} bytes (executors.{}.max_worker_bytes)",
                                             process_->bytes.load(), pool_->setup.executor));
    }
    const async::time_point now = std::chrono::steady_clock::now();
    not_aborting_at_ = pool_->served.is_aborting ? std::min(not_aborting_at_, now) : now;
    if (now - not_aborting_at_ >= grace_before_kill) {
        kill(exit_cause::not_needed, "its handler was still running at the end of server.drain_grace_ms");
    }
    std::size_t doomed = 0;
    exit_cause cause = exit_cause::unwanted;
    for (call_limits& each : limits_) {
        const std::optional<exit_cause> own = cause_to_kill(each, now);
        doomed += own ? 1 : 0;
        cause = std::min(cause, own.value_or(cause));
    }
    if (doomed == limits_.size()) {
        kill(cause, cause == exit_cause::deadline ? "its handler went on beyond its deadline"
                                                  : "its handler went on although nobody was waiting for it");
    }
}

std::optional<exit_cause> worker_call::cause_to_kill(call_limits& limits, async::time_point now) const {
    if (async::now(limits.clock) >= deadline_after(limits.deadline, grace_before_kill)) {
        return exit_cause::deadline;
    }
    // By leaving, a client must not be able to cut off another's stream.
    if (!limits.is_killed_when_unwanted || !limits.stop.stop_requested() || process_->streams > own_streams) {
        return std::nullopt;
    }
    // Wait as long as a restart takes before killing. That wastes at most twice the time of the best choice.
    limits.unwanted_since = limits.unwanted_since.value_or(now);
    const auto patience = std::max<async::duration>(pool_->meter.start_time(), min_wait_for_unwanted);
    return now - *limits.unwanted_since >= patience ? std::optional{exit_cause::unwanted} : std::nullopt;
}

}  // namespace sluice::detail
