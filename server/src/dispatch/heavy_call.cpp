#include "dispatch/heavy_call.hpp"

#include "dispatch/exchange.hpp"
#include "dispatch/failure.hpp"

namespace sluice::detail {

namespace {

task<> run_then_stop(task<> work, async::io_context& context) {
    co_await std::move(work);
    context.stop();
}

/// A worker stays with its task, so that `threads` bounds coroutine handlers as it does plain ones.
void run_on_this_thread(task<> work, const async::detail::inheritance& inherited) {
    if (async::io_context::try_current()) {
        std::move(work).start_here(inherited);
        return;
    }
    thread_local async::io_context own;
    own.restart();
    own.post([&] { run_then_stop(std::move(work), own).start_here(inherited); });
    own.run();
}

}  // namespace

void heavy_call::start(exchange_hold served) {
    served_ = std::move(served);
    try {
        submit(*served_->matched->executor, served_->terms);
    } catch (...) {
        served_.reset();
        throw;
    }
}

void heavy_call::work() noexcept {
    served_->backend_label = backend_name();
    if (served_->matched->handler.plain) {
        answer_ = served_->call_plain();
        finish();
        return;
    }
    try {
        run_on_this_thread(work_in_coroutine(), served_->inheritance());
    } catch (...) {  // The worker could not get a context, perhaps for lack of descriptors.
        answer_ = answer_for_exception(*served_, served_->owner_->served().log);
        finish();
    }
}

task<> heavy_call::work_in_coroutine() {
    answer_ = co_await served_->call_coroutine();
    finish();
}

void heavy_call::on_overrun() {
    served_->give_up(stop_reason::deadline);
}

void heavy_call::on_end(job_end how) {
    const exchange_hold served = std::move(served_);
    std::optional<response> answer = std::exchange(answer_, std::nullopt);
    if (how != job_end::cancelled) {
        served->conclude(answer ? std::move(*answer) : busy_answer(explain(how)));
    }
}

}  // namespace sluice::detail
