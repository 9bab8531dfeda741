#include "queue/refusal.hpp"

#include <fmt/format.h>

#include "executor_state.hpp"

namespace sluice::detail {

namespace {

std::string text_for(job_outcome outcome, const std::string& name) {
    switch (outcome) {
        case job_outcome::queue_full:
            return fmt::format("too many jobs are waiting (executors.{}.max_queue)", name);
        case job_outcome::bytes_full:
            return fmt::format("too much data is waiting (executors.{}.max_queue_bytes)", name);
        case job_outcome::unsendable:
            return fmt::format("the request is too large for a worker (executors.{}.max_job_bytes)", name);
        case job_outcome::impatient:
            return fmt::format(
                "the executor '{0}' cannot finish the work in the time after which recent requests have hung "
                "up "
                "(executors.{0}.admission)",
                name);
        default:
            return fmt::format(
                "the executor '{0}' has no room for the work (executors.{0}.max_queue or max_queue_bytes)",
                name);
    }
}

std::string source_of_deadline(const job_record& job, const std::string& name) {
    if (job.options.caller_timeout &&
        job.deadline == deadline_after(job.arrival(), *job.options.caller_timeout)) {
        return "the deadline in the request's header";
    }
    return job.options.timeout ? "the route's deadline" : "executors." + name + ".deadline_ms";
}

}  // namespace

job_refusal describe_refusal(const executor& refuser, job_outcome outcome) {
    return {outcome, text_for(outcome, refuser.name()), state_of(refuser).queue->backlog()};
}

job_refusal describe_refusal(const executor& refuser, const job_record& job) {
    job_refusal refusal = describe_refusal(refuser, job.outcome);
    if (job.outcome == job_outcome::unavailable || job.outcome == job_outcome::lost) {
        refusal.text = job.failure;
    } else if (job.outcome == job_outcome::too_late || job.outcome == job_outcome::expired) {
        refusal.text = fmt::format("the executor '{}' cannot finish the work in time ({})", refuser.name(),
                                   source_of_deadline(job, refuser.name()));
    }
    if (const async::time_point due = std::min(job.deadline, job.expected_hang_up); due != no_deadline) {
        refusal.time_allowed = due - job.arrival();
    }
    return refusal;
}

}  // namespace sluice::detail
