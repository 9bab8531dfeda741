#include <fmt/format.h>

#include <sluice/async/detail/operation.hpp>
#include <sluice/async/detail/resume_on.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/executor/detail/blocking.hpp>
#include <sluice/executor/detail/step_refused.hpp>
#include <sluice/executor/detail/step_stop_link.hpp>
#include <sluice/executor/executor.hpp>

#include "executor_state.hpp"
#include "step_work.hpp"

namespace sluice::detail {

namespace {

/// The wait for one function that runs on an executor. `scope` is null outside a request.
class step final : public async::detail::operation, private job, private unfinished_activity {
public:
    step(executor& target, step_work work, request_scope* scope)
        : job{async::io_context::current()}, target_{&target}, work_{std::move(work)}, scope_{scope} {}

    void await_resume() const { result_.take(); }

private:
    void begin(async::io_context& loop) override {
        job_options options = scope_ ? scope_->options_for_step() : job_options{};
        options.kind.step = work_.identity;
        options.batch = work_.member;
        options.is_closure = !work_.is_own;
        if (work_.member) {
            work_.member->unwanted = stop_.get_token();
        }
        charges_bytes_ = scope_ && !std::exchange(scope_->request().bytes_are_charged, true);
        options.bytes = charges_bytes_ ? options.bytes : 0;
        if (scope_) {
            submit_for_request(options);
        } else {
            submit(*target_, options);
        }
        if (scope_ && scope_->blocks_worker) {
            nested_wait_.emplace(
                *state_of(*target_).deadlocks,
                deadlock_detector::wait{scope_->held_worker, scope_, target_, this, loop.now()});
            deadlock_timer_.emplace(loop, [this] { check_for_deadlock(); });
            check_for_deadlock();
        }
    }

    /// Each of a WebSocket's steps serves a message of its own, so all of them are first jobs.
    void submit_for_request(job_options& options) {
        request_context& request = scope_->request();
        const bool is_of_stream = scope_->rule() == step_deadline::none;
        const bool may_continue = scope_->rule() != step_deadline::per_step;
        continues_ = may_continue && (request.admission.by || is_of_stream || scope_->held_worker);
        options.continues = continues_;
        options.has_sibling = continues_ && request.unfinished_steps > 0;
        options.request = &request;
        options.pin = request.pin_for(*target_);
        // A handler that holds a worker is bounded by that, and nobody waits for a background job.
        if (continues_ && !scope_->held_worker && request.jobs.client_is_waiting) {
            const bool is_judged_here = request.admission.by == target_;
            options.began_as =
                is_judged_here ? request.admission.kind : job_kind{.route = options.kind.route};
            if (request_owner* const owner = owner_of_request(); owner && (is_of_stream || !is_judged_here)) {
                owner->on_later_step(*target_, !is_judged_here, is_of_stream);
            }
        }
        submitted_ = async::io_context::current().recent_now();
        submit(*target_, options);
        ++request.unfinished_steps;
        request.queued.on_submit(*this, submitted_);
        request.times.add_unfinished(*this);
        is_first_ = may_continue && !continues_ && (is_waiting() || has_begun());
        if (is_first_) {
            request.admission = {target_, kind()};
        }
    }

    void check_for_deadlock() {
        if (nested_wait_->is_deadlocked(async::io_context::current().now())) {
            const std::string why = fmt::format(
                "handlers on the executors '{}' and '{}' hold the workers that each other's steps need, "
                "which is a deadlock. Make one of the routes light, or give the steps an executor of their "
                "own",
                scope_->held_worker->name(), target_->name());
            if (withdraw()) {
                interrupt(overloaded{why});
            }
        } else if (is_waiting()) {
            deadlock_timer_->expire_after(deadlock_detector::max_cyclic_wait);
        }
    }

    void cancel() noexcept override {
        if (!withdraw(why_withdrawn(scope_ ? &scope_->request() : nullptr))) {
            return;
        }
        if (request_owner* const owner = owner_of_request();
            owner && scope_->request().cancel.is_stopped(stop_scope::steps)) {
            owner->on_step_abandoned();
        }
        if (!interruption_) {
            interrupt(cancelled{});
        }
    }

    void run() noexcept override {
        try {
            const async::detail::log_tag_scope tagged{scope_ ? &scope_->request().trace_tag : nullptr};
            const std::stop_token stop = stop_.get_token();
            const blocking_section section{scope_, &runner(), stop};
            work_.body(stop);
        } catch (...) {
            result_.error = std::current_exception();
        }
        finish();
    }

    void on_overrun() override {
        // A WebSocket outlasts its steps.
        if (request_owner* const owner = owner_of_request();
            owner && scope_->rule() != step_deadline::per_step) {
            owner->on_step_overrun();
        }
        interrupt(timed_out{});
    }

    void on_complete(job_outcome outcome) override {
        nested_wait_.reset();
        deadlock_timer_.reset();
        if (charges_bytes_) {
            scope_->request().bytes_are_charged = false;
        }
        if (scope_) {
            --scope_->request().unfinished_steps;
            scope_->request().queued.on_complete(*this, outcome == job_outcome::ran
                                                            ? start_time()
                                                            : async::io_context::current().recent_now());
        }
        if (is_first_ && outcome != job_outcome::ran) {
            scope_->request().admission = {};
        }
        if (continues_ && outcome == job_outcome::expired && !interruption_) {
            on_overrun();  // Work has been done, so this is no refusal.
        }
        if (interruption_) {
            result_.error = interruption_;
        } else if (outcome == job_outcome::unsendable) {
            result_.error = std::make_exception_ptr(std::logic_error{fmt::format(
                "it awaits a step on the executor '{}', but a closure cannot travel to another process. Make "
                "the route heavy, or use an executor whose workers are threads",
                target_->name())});
        } else if (outcome != job_outcome::ran) {
            result_.error = std::make_exception_ptr(step_refused{refusal()});
        }
        unlink();
        if (scope_ && outcome == job_outcome::ran) {
            record(finished_run());
        } else if (scope_) {
            activity dropped = so_far(async::io_context::current().recent_now());
            dropped.has_failed = true;
            scope_->request().times.add(std::move(dropped));
        }
        complete();
    }

    [[nodiscard]] activity so_far(async::time_point now) const override {
        return {.type = activity::kind::step,
                .name = target_->name(),
                .start = submitted_,
                .end = now,
                .waited = wait_ended_by(now) - submitted_};
    }

    void record(const job_run& run) const {
        activity done{.type = activity::kind::step,
                      .name = target_->name(),
                      .start = run.submitted,
                      .end = run.finished,
                      .waited = run.started - run.submitted,
                      .has_failed = result_.error != nullptr,
                      .attributes = batch_attributes(run)};
        if (request_owner* const owner = owner_of_request()) {
            owner->on_step_done(done.waited);
        }
        scope_->request().times.add(std::move(done));
    }

    /// Asks the function to stop, and has the awaiter get `error` whatever the function does.
    template <class Error>
    void interrupt(const Error& error) noexcept {
        interruption_ = std::make_exception_ptr(error);
        stop_.request_stop();
    }

    [[nodiscard]] request_owner* owner_of_request() const noexcept {
        return scope_ && !scope_->blocks_origin ? scope_->request().owner : nullptr;
    }

    executor* target_;
    step_work work_;
    request_scope* scope_;
    async::time_point submitted_;
    bool charges_bytes_ = false;
    bool is_first_ = false;
    bool continues_ = false;
    std::stop_source stop_;
    async::detail::outcome_of<void> result_;
    std::exception_ptr interruption_;
    // While a handler that holds a worker awaits the step.
    std::optional<deadlock_detector::registration> nested_wait_;
    std::optional<async::timer> deadlock_timer_;
};

/// Submits the step from the present thread. It is cancelled with its awaiter, and with the request's steps.
task<> submit_step(executor& target, step_work work, request_scope* scope) {
    async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    const step_stop_link link{inherited, scope ? &scope->request() : nullptr};
    step running{target, std::move(work), scope};
    co_await running;
}

task<> await_work(executor& target, step_work work) {
    const async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    request_scope* const scope = request_scope::of(inherited.context);
    if (scope && scope->runner) {
        task<> running = scope->runner->run([&] { run_here(target, work, *scope, inherited.stop); });
        co_await std::move(running);
        co_return;
    }
    if (scope && scope->held_worker == &target && scope->blocks_worker && !scope->blocks_origin &&
        scope->request().owner && worker_count(target) > 1) {
        co_await share_own_step(target, std::move(work), *scope);
        co_return;
    }
    if (scope && scope->held_worker &&
        (scope->held_worker == &target ||
         state_of(target).queue->workers() == installed_backend::unlimited)) {
        // Waiting for a second worker could leave every worker waiting, and `inline` would use the I/O
        // thread.
        run_here(target, work, *scope, inherited.stop);
        co_return;
    }
    if (inherited.stop.stop_requested()) {
        throw cancelled{};
    }

    // The request's I/O thread submits the step. A worker would take locks of the backend that I/O threads
    // wait for.
    async::io_context& caller = async::io_context::current();
    async::io_context& submitter = scope && !scope->blocks_origin ? *scope->request().origin : caller;
    co_await async::detail::resume_on{submitter};
    async::detail::outcome_of<void> result;
    try {
        co_await submit_step(target, std::move(work), scope);
    } catch (...) {
        result.error = std::current_exception();
    }
    co_await async::detail::resume_on{caller};
    result.take();
}

}  // namespace

job_options request_scope::options_for_step() const {
    job_options options = request_->jobs;
    if (request_->owner) {
        options.client = request_->owner->client_id();
    }
    options.level = std::max(options.level, request_->min_level);
    if (options.is_shared) {  // The last waiter to leave stops it.
        options.caller_timeout.reset();
    }
    if (rule_ == step_deadline::request) {
        return options;
    }
    options.arrival.reset();
    options.caller_timeout.reset();
    options.bytes = 0;
    if (rule_ == step_deadline::executor_default) {
        options.timeout.reset();
    } else {
        options.client_is_waiting = false;  // Its response has begun.
    }
    if (rule_ == step_deadline::none) {
        options.timeout = async::duration{};
    }
    return options;
}

task<> await_step(executor& target, std::uintptr_t identity, step_body body) {
    return await_work(target, {identity, std::move(body)});
}

task<> await_own_step(executor& target, std::uintptr_t identity, step_body body) {
    return await_work(target, {.identity = identity, .body = std::move(body), .is_own = true});
}

task<> await_batch_step(executor& target, batch_member& member) {
    return await_work(target, {.member = &member});
}

}  // namespace sluice::detail
