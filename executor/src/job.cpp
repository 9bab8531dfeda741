#include <fmt/format.h>

#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/executor.hpp>

#include "queue/job_record.hpp"

namespace sluice::detail {

job::job(async::io_context& origin, completion_batch* batch) noexcept : origin_{&origin}, batch_{batch} {}

job::~job() = default;

void job::submit(executor& target, const job_options& options) {
    if (!record_) {
        record_ = std::make_unique<job_record>(*this, *origin_, batch_);
    }
    record_->submit(target, options);
}

bool job::withdraw() noexcept {
    return record_ && record_->withdraw();
}

bool job::is_waiting() const noexcept {
    const job_state state = record_->state;
    return state == job_state::admitting || state == job_state::waiting;
}

void job::finish() noexcept {
    record_->finish(job_outcome::ran);
}

std::string_view job::backend_name() const noexcept {
    return record_->backend->name;
}

async::time_point job::deadline() const noexcept {
    return record_->deadline;
}

executor& job::runner() const noexcept {
    return record_->runner();
}

std::string job::explain() const {
    const std::string& name = runner().name();
    switch (record_->outcome) {
        case job_outcome::queue_full:
            return fmt::format("too many jobs are waiting (executors.{}.max_queue)", name);
        case job_outcome::bytes_full:
            return fmt::format("too much data is waiting (executors.{}.max_queue_bytes)", name);
        case job_outcome::unsendable:
            return fmt::format("the request is too large for a worker (executors.{}.max_job_bytes)", name);
        case job_outcome::unavailable:
        case job_outcome::lost:
            return record_->failure;
        case job_outcome::too_late:
        case job_outcome::expired:
            return fmt::format(
                "the executor '{}' cannot finish the work in time ({})", name,
                record_->options.timeout ? "the route's deadline" : "executors." + name + ".deadline_ms");
        default:
            return fmt::format(
                "the executor '{0}' has no room for the work (executors.{0}.max_queue or max_queue_bytes)",
                name);
    }
}

}  // namespace sluice::detail
