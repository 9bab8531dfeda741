#include <fmt/format.h>

#include <sluice/executor/detail/convoy.hpp>
#include <sluice/executor/executor.hpp>

#include "executor_state.hpp"

namespace sluice::detail {

job::job(async::io_context& home, convoy* company) noexcept
    : home_{&home}, company_{company}, deadline_{home, [this] { on_deadline(); }} {}

void job::submit(executor& target, const job_terms& terms) {
    executor_ = &target;
    in_convoy_ = withdrawn_ = false;
    has_own_deadline_ = terms.deadline.has_value();
    auto asking = std::make_shared<claim>(*this, terms, home_->refresh_now());
    if (const auto refusal = target.state_->gate.admit(*asking, terms)) {
        end(*refusal);
        return;
    }
    claim_ = asking;
    try {
        ticket work{std::move(asking)};
        if (claim_->deadline != async::time_point::max()) {
            deadline_.expire_at(claim_->deadline);
        }
        claim_->backend->engine->submit(std::move(work));
    } catch (...) {  // The ticket has shed the job.
        target.state_->log.error(fmt::format("the backend of executor '{}' did not take a job: {}",
                                             target.name(), async::describe(std::current_exception())));
    }
}

void job::on_accepted(async::duration typical_cost) noexcept {
    if (company_ && typical_cost > async::duration{} && typical_cost < convoy::brief) {
        company_->expect_one();
        in_convoy_ = true;
    }
}

bool job::withdraw() noexcept {
    if (!claim_ || (!claim_->revoke(job_end::cancelled) && claim_->has_ended())) {
        return false;
    }
    withdrawn_ = true;
    return true;
}

void job::on_deadline() {
    if (claim_->expire()) {
        executor_->state_->overruns->add();
        on_overrun();
    }
}

void job::finish() noexcept {
    claim_->finish(home_->now());
    end(job_end::ran);
}

void job::end(job_end how) noexcept {
    end_ = how;
    if (!in_convoy_ || !company_->try_join(*this)) {
        home_->get_scheduler().enqueue(homecoming_);
    }
}

void job::come_home() {
    executor_state& state = *executor_->state_;
    state.outcomes[static_cast<std::size_t>(end_)]->add();
    if (const std::shared_ptr<claim> ended = std::move(claim_)) {
        deadline_.cancel();
        const bool ran = end_ == job_end::ran;
        if (ran) {
            using seconds = std::chrono::duration<double>;
            state.queue_wait->observe(seconds{ended->started - ended->submitted}.count());
            state.run_time->observe(seconds{ended->finished - ended->started}.count());
        }
        if (state.gate.settle(*ended, ran && !withdrawn_)) {
            (*state.on_backend_idle)();
        }
    }
    if (company_) {
        company_->collect();
    }
    on_end(end_);
}

std::string_view job::backend_name() const noexcept {
    return claim_->backend->name;
}

std::string job::explain(job_end how) const {
    const std::string& name = executor_->name();
    switch (how) {
        case job_end::queue_full:
            return fmt::format("too many jobs are waiting (executors.{}.max_queue)", name);
        case job_end::bytes_full:
            return fmt::format("too much data is waiting (executors.{}.max_queue_bytes)", name);
        case job_end::too_late:
        case job_end::expired:
            return fmt::format(
                "the executor '{}' cannot finish the work in time ({})", name,
                has_own_deadline_ ? "the route's deadline" : "executors." + name + ".deadline_ms");
        default:
            return fmt::format(
                "the executor '{0}' has no room for the work (executors.{0}.max_queue or max_queue_bytes)",
                name);
    }
}

}  // namespace sluice::detail
