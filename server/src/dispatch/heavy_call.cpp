#include "dispatch/heavy_call.hpp"

#include "dispatch/exchange.hpp"
#include "dispatch/failure.hpp"

namespace sluice::detail {

namespace {

task<> run_then_stop(task<> work, async::io_context& context) {
    co_await std::move(work);
    context.stop();
}

void run_in(async::io_context& context, task<> work, const async::detail::inheritance& inherited) {
    context.restart();
    context.post([&] { run_then_stop(std::move(work), context).start_here(inherited); });
    context.run();
}

/// A worker stays with its task, so that `threads` bounds coroutine handlers as it does plain ones.
void run_on_this_thread(task<> work, const async::detail::inheritance& inherited,
                        async::manual_clock* clock) {
    if (clock) {  // The thread may outlive it.
        async::io_context timed{{.clock = clock}};
        run_in(timed, std::move(work), inherited);
    } else {
        thread_local async::io_context own;
        run_in(own, std::move(work), inherited);
    }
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
    try {
        if (served_->matched->handler.plain) {
            answer_ = served_->call_plain();
        } else if (async::io_context::try_current()) {
            await_answer_and_finish().start_here(served_->inheritance());
            return;
        } else {
            run_on_this_thread(await_answer(), served_->inheritance(), served_->owner_->context().clock());
        }
    } catch (...) {  // The worker could not get a context, perhaps for lack of descriptors.
        answer_ = answer_for_exception(*served_, served_->owner_->served().log);
    }
    finish();
}

task<> heavy_call::await_answer() {
    answer_ = co_await served_->call_coroutine();
}

task<> heavy_call::await_answer_and_finish() {
    co_await await_answer();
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
