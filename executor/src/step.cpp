#include <sluice/async/detail/operation.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/executor/detail/job_context.hpp>
#include <sluice/executor/executor.hpp>

namespace sluice::detail {

namespace {

class step final : public async::detail::operation, private job {
public:
    step(executor& target, std::uintptr_t identity, step_body body, job_context* context)
        : job{async::io_context::current()},
          target_{&target},
          body_{std::move(body)},
          context_{context},
          terms_{context ? context->terms : job_terms{}} {
        terms_.kind.step = identity;
    }

    void await_resume() const {
        if (overran_) {
            throw timed_out{};
        }
        if (stop_.stop_requested()) {
            throw cancelled{};
        }
        if (end_ == job_end::unsendable) {
            throw std::logic_error{
                "it awaits a step on the executor '" + target_->name() +
                "', but a closure cannot travel to another process. Make the route heavy, or "
                "use an executor with a local backend"};
        }
        if (end_ != job_end::ran) {
            throw overloaded{explain(end_)};
        }
        outcome_.take();
    }

private:
    void begin(async::io_context&) override { submit(*target_, terms_); }

    void cancel() noexcept override {
        if (!withdraw()) {
            return;
        }
        if (context_ && context_->abandoned.stop_requested()) {
            context_->on_step_abandoned();
        }
        stop_.request_stop();
    }

    void work() noexcept override {
        try {
            const async::detail::log_tag_scope tagged{context_ ? context_->log_tag : nullptr};
            body_(stop_.get_token());
        } catch (...) {
            outcome_.error = std::current_exception();
        }
        finish();
    }

    void on_overrun() override {
        overran_ = true;
        if (context_) {
            context_->on_step_overrun();
        }
        stop_.request_stop();
    }

    void on_end(job_end how) override {
        end_ = how;
        complete();
    }

    executor* target_;
    step_body body_;
    job_context* context_;
    job_terms terms_;
    std::stop_source stop_;
    async::detail::outcome_of<void> outcome_;
    job_end end_ = job_end::ran;
    bool overran_ = false;
};

}  // namespace

task<> await_step(executor& target, std::uintptr_t identity, step_body body) {
    async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    auto* const context = dynamic_cast<job_context*>(inherited.context);
    if (context && context->holds_worker_of == &target) {
        body(inherited.stop);  // Waiting for a second worker could leave every worker waiting.
        co_return;
    }

    std::stop_source either;
    const auto stop_either = [&either] { either.request_stop(); };
    const std::stop_callback on_stop{std::exchange(inherited.stop, either.get_token()), stop_either};
    const std::stop_callback on_abandon{context ? context->abandoned : std::stop_token{}, stop_either};
    step running{target, identity, std::move(body), context};
    co_await running;
}

}  // namespace sluice::detail
