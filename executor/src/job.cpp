#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/executor.hpp>

#include "executor_state.hpp"
#include "queue/refusal.hpp"

namespace sluice::detail {

namespace {

std::optional<job_refusal> counted_refusal(const executor& refuser, std::optional<job_outcome> outcome) {
    if (!outcome) {
        return std::nullopt;
    }
    state_of(refuser).outcomes[static_cast<std::size_t>(*outcome)]->add();
    return describe_refusal(refuser, *outcome);
}

}  // namespace

job::job(async::io_context& origin, completion_batch* batch) noexcept : origin_{&origin}, batch_{batch} {}

job::~job() = default;

void job::submit(executor& target, const job_options& options) {
    if (!record_) {
        record_ = std::make_unique<job_record>(*this, *origin_, batch_);
    }
    record_->submit(target, options);
}

bool job::withdraw(withdrawal why) noexcept {
    return record_ && record_->withdraw(why);
}

bool job::is_waiting() const noexcept {
    const job_state state = record_->state();
    return state == job_state::admitting || state == job_state::held || state == job_state::waiting;
}

bool job::has_begun() const noexcept {
    return record_ && record_->state() != job_state::idle && record_->has_begun();
}

void job::finish() noexcept {
    record_->finish(job_outcome::ran);
}

std::string_view job::backend_name() const noexcept {
    return record_->place().backend->name;
}

async::time_point job::deadline() const noexcept {
    return record_->place().deadline;
}

async::time_point job::own_deadline() const noexcept {
    return record_->place().own_deadline;
}

std::shared_ptr<worker_processes> job::processes() const noexcept {
    const std::shared_ptr<installed_backend>& backend = record_->place().backend;
    return backend->processes ? std::shared_ptr<worker_processes>{backend, backend->processes.get()}
                              : nullptr;
}

void job::add_surcharge(async::duration time) noexcept {
    record_->add_surcharge(time);
}

executor& job::runner() const noexcept {
    return record_->runner();
}

async::time_point job::start_time() const noexcept {
    return record_->place().started;
}

job_run job::finished_run() const noexcept {
    const job_ending& ending = record_->ending();
    return {record_->place().submission.submitted, start_time(), ending.finished, ending.batch_size,
            ending.batch_id};
}

job_refusal job::refusal() const {
    return describe_refusal(runner(), *record_);
}

job_kind job::kind() const noexcept {
    return record_->place().submission.options.kind;
}

std::optional<job_refusal> refusal_in_advance(executor& target, const job_options& options,
                                              const async::io_context& origin) {
    return counted_refusal(target, state_of(target).queue->refusal_in_advance(options, origin));
}

std::optional<job_refusal> judge_ahead(executor& target, const job_options& options,
                                       const async::io_context& origin) {
    return counted_refusal(target, state_of(target).queue->judge_ahead(options, origin));
}

}  // namespace sluice::detail
