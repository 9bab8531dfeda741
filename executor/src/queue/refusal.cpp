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
                "the executor '{}' cannot finish the work in the time after which recent requests have hung "
                "up",
                name);
        default:
            return fmt::format(
                "the executor '{0}' is overloaded, or has no room for the work (executors.{0}.max_queue or "
                "max_queue_bytes)",
                name);
    }
}

std::string source_of_deadline(const job_record& job, const std::string& name) {
    if (job.place().submission.options.is_shared) {
        return "the deadline of the requests that wait for it";
    }
    if (job.place().submission.options.caller_timeout &&
        job.place().deadline == deadline_after(job.place().submission.arrival(),
                                               *job.place().submission.options.caller_timeout)) {
        return "the deadline in the request's header";
    }
    return job.place().submission.options.timeout ? "the route's deadline"
                                                  : "executors." + name + ".deadline_ms";
}

}  // namespace

job_refusal describe_refusal(const executor& refuser, job_outcome outcome) {
    return {outcome, text_for(outcome, refuser.name()), state_of(refuser).queue->backlog()};
}

job_refusal describe_refusal(const executor& refuser, const job_record& job) {
    job_refusal refusal = describe_refusal(refuser, job.ending().outcome);
    if (job.ending().outcome == job_outcome::unavailable || job.ending().outcome == job_outcome::lost) {
        refusal.text = job.ending().failure;
    } else if (job.ending().outcome == job_outcome::too_late ||
               job.ending().outcome == job_outcome::expired) {
        refusal.text = fmt::format("the executor '{}' cannot finish the work in time ({})", refuser.name(),
                                   source_of_deadline(job, refuser.name()));
    }
    if (const async::time_point due = std::min(job.place().deadline, job.place().expected_hang_up);
        due != no_deadline) {
        refusal.time_allowed = due - job.place().submission.arrival();
    }
    return refusal;
}

}  // namespace sluice::detail
