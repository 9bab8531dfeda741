#include "dispatch/heavy_call.hpp"

#include <sluice/text/detail/syntax.hpp>

#include "dispatch/error_answers.hpp"
#include "dispatch/exchange.hpp"
#include "dispatch/job_format.hpp"

namespace sluice::detail {

namespace {

task<> run_then_stop(task<> work, async::io_context& context) {
    co_await std::move(work);
    context.stop();
}

void run_in(async::io_context& context, task<> work, const async::detail::inherited_state& inherited) {
    context.restart();
    context.post([&] { run_then_stop(std::move(work), context).start_here(inherited); });
    context.run();
}

/// A worker stays with its task, so that `threads` bounds coroutine handlers as it does plain ones.
void run_on_this_thread(task<> work, const async::detail::inherited_state& inherited,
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
    terms = served_->terms;
    try {
        submit(*served_->matched->executor, terms);
    } catch (...) {
        served_.reset();
        throw;
    }
}

void heavy_call::work() noexcept {
    served_->backend_label = backend_name();
    const async::detail::log_tag_scope tagged{served_->log_tag};
    try {
        if (served_->matched->handler.plain) {
            answer_ = served_->call_plain();
        } else if (async::io_context::try_current()) {
            await_answer_and_finish().start_here(inherited_state());
            return;
        } else {
            run_on_this_thread(await_answer(), inherited_state(), served_->owner_->context().clock());
        }
    } catch (...) {  // The worker could not get a context, perhaps for lack of descriptors.
        answer_ = served_->answer_for_exception();
    }
    finish();
}

std::optional<parcel> heavy_call::pack(std::size_t max_bytes) const {
    std::optional<std::string> bytes = pack_request(*served_, max_bytes);
    if (!bytes) {
        return std::nullopt;
    }
    const route& matched = *served_->matched;
    const bool by_method = list_contains("GET,HEAD,OPTIONS,TRACE,PUT,DELETE", served_->method_name);
    return parcel{matched.name(), std::move(*bytes), matched.options.idempotent.value_or(by_method)};
}

void heavy_call::unpack(std::string_view answer) {
    answer_ = unpack_response(answer);
}

task<> heavy_call::await_answer() {
    answer_ = co_await served_->call_coroutine();
}

task<> heavy_call::await_answer_and_finish() {
    co_await await_answer();
    finish();
}

async::detail::inherited_state heavy_call::inherited_state() {
    holds_worker_of = served_->matched->executor;
    log_tag = served_->log_tag;
    return {served_->stop.get_token(), this};
}

void heavy_call::on_step_overrun() {
    served_->give_up_for_step(stop_reason::deadline);
}

void heavy_call::on_overrun() {
    served_->give_up(stop_reason::deadline);
}

void heavy_call::on_end(job_end how) {
    const exchange_hold served = std::move(served_);
    std::optional<response> answer = std::exchange(answer_, std::nullopt);
    if (answer && answer->is_streamed()) {
        response_access::source(*answer)->runs_on = &runner();
    }
    if (how != job_end::cancelled) {
        served->answer(answer ? std::move(*answer) : answer_without_running(how));
    }
}

response heavy_call::answer_without_running(job_end how) const {
    if (how == job_end::unsendable || how == job_end::lost) {
        return problem{how == job_end::lost ? status::bad_gateway : status::content_too_large, explain(how)};
    }
    return busy_answer(explain(how));
}

}  // namespace sluice::detail
