#include <fmt/format.h>

#include <sluice/executor/detail/convoy.hpp>
#include <sluice/executor/executor.hpp>

#include "executor_state.hpp"

namespace sluice::detail {

job::job(async::io_context& home, convoy* company) noexcept
    : home_{&home}, company_{company}, deadline_{home, [this] { on_deadline(); }} {}

void job::submit(executor& target, const job_terms& terms) {
    terms_ = &terms;
    enter(target, terms);
}

void job::enter(executor& target, const job_terms& terms) {
    executor_ = &target;
    in_convoy_ = withdrawn_ = false;
    auto asking = std::make_shared<claim>(*this, terms, home_->refresh_now());
    if (const auto refusal = target.state_->gate.admit(*asking, terms)) {
        end(*refusal);
        return;
    }
    claim_ = asking;
    try {
        if (claim_->deadline != async::time_point::max()) {
            deadline_.expire_at(claim_->deadline);
        }
        claim_->backend->engine->submit(ticket{std::move(asking)});
    } catch (...) {
        claim_->revoke(job_end::shed);
        target.state_->log.error(fmt::format("the backend of executor '{}' did not take a job: {}",
                                             target.name(),
                                             async::detail::describe(std::current_exception())));
    }
}

void job::recall() noexcept {
    if (remote_backend* const remote = claim_->backend->remote) {
        remote->recall(*claim_);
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
    recall();
    return true;
}

void job::on_deadline() {
    if (claim_->expire()) {
        recall();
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
    executor* fallback = nullptr;
    async::time_point deadline;
    if (claim_) {
        recall();
        const std::shared_ptr<claim> ended = std::move(claim_);
        fallback = end_ == job_end::unavailable ? ended->backend->fallback : nullptr;
        deadline = ended->deadline;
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
    if (!fallback) {
        on_end(end_);
        return;
    }
    job_terms terms = *terms_;
    if (deadline != async::time_point::max()) {
        terms.deadline = deadline - *(terms.arrival = terms.arrival.value_or(home_->now()));
    }
    enter(*fallback, terms);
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
        case job_end::unsendable:
            return fmt::format("the request is too large for a worker (executors.{}.max_job_bytes)", name);
        case job_end::unavailable:
        case job_end::lost:
            return failure_;
        case job_end::too_late:
        case job_end::expired:
            return fmt::format(
                "the executor '{}' cannot finish the work in time ({})", name,
                terms_->deadline ? "the route's deadline" : "executors." + name + ".deadline_ms");
        default:
            return fmt::format(
                "the executor '{0}' has no room for the work (executors.{0}.max_queue or max_queue_bytes)",
                name);
    }
}

}  // namespace sluice::detail
