#include "dispatch/endpoint_call.hpp"

#include <cassert>

#include <sluice/executor/executor.hpp>

#include "dispatch/exchange.hpp"
#include "dispatch/job_options.hpp"
#include "dispatch/later_admission.hpp"
#include "dispatch/unrouted.hpp"
#include "plumbing/read_batch.hpp"

namespace sluice::detail {

endpoint_call::endpoint_call(exchange& owner, dispatcher& thread) noexcept
    : exchange_{&owner}, place_{owner}, light_{owner, thread} {}

bool endpoint_call::admit() {
    const route* const matched = exchange_->matched();
    if (!matched) {
        exchange_->respond(unrouted_answer(exchange_->owner().served().routes, exchange_->request));
        return false;
    }
    // A request that is answered within this call is never in flight beside another of this thread.
    const bool passes_through = exchange_->body.is_empty() && !matched->executor && matched->handler.plain &&
                                !matched->options.max_in_flight && !matched->placement.has_moved();
    if (passes_through) {
        return true;
    }
    makes_job_ = matched->makes_job && !preset_ && matched->makes_job(exchange_->request);
    // A route's own limit is on its runs. A submission only joins their queue, and a cache may need none.
    const bool runs_handler = !makes_job_ && !asks_cache();
    const bool has_own_limit = matched->options.max_in_flight.has_value();
    const bool is_counted = has_own_limit ? !makes_job_ : !exchange_->is_shared_run();
    return (!is_counted || place_.enter()) &&
           (exchange_->body.is_empty() || !matched->executor || !runs_handler || check_queue());
}

bool endpoint_call::asks_cache() const noexcept {
    return exchange_->matched()->serve_cached && !preset_;
}

/// Spares the client an upload that the executor has no room for.
bool endpoint_call::check_queue() {
    const route& matched = *exchange_->matched();
    std::optional<job_refusal> refusal;
    try {
        if (matched.executor->running() + matched.executor->waiting() > 0 && !preset_) {
            const job_options options =
                job_options_in_advance(matched, exchange_->request, exchange_->body.known_length());
            refusal = refusal_in_advance(*matched.executor, options, exchange_->loop());
        }
    } catch (...) {  // NOLINT(bugprone-empty-catch): the route's functions are called again with the body
    }
    if (refusal) {
        exchange_->respond(refusal_answer(*refusal));
    }
    return !refusal;
}

bool endpoint_call::withdraw(withdrawal why) noexcept {
    if (!waits_for) {
        return job_ && job_->withdraw(why);
    }
    // The request is answered before it leaves the run, and its time must not all pass for a wait in the
    // queue.
    if (const std::optional<async::time_point> started = waits_for->start_time()) {
        exchange_->request.context.times.mark(moment::started, std::max(*started, exchange_->arrival));
    }
    return true;
}

bool endpoint_call::may_have_acted() const noexcept {
    const request_data& request = exchange_->request;
    return detail::may_have_acted(request, exchange_->matched()) ||
           (makes_job_ && exchange_->phase() == request_phase::running) ||
           (((job_ && job_->has_begun()) || light_.is_on_worker()) &&
            !exchange_->matched()->is_idempotent(request.method_name));
}

void endpoint_call::start() {
    assert(exchange_->phase() == request_phase::running);
    const route& matched = *exchange_->matched();
    if (!matched.handler.serves_folder) {
        read_batch::invalidate();
    }
    if ((matched.gives_large_answers.load(std::memory_order_relaxed) || makes_job_) && !preset_ &&
        exchange_->answer_room.refuse_if_lacking()) {
        return;
    }
    if (asks_cache()) {
        matched.serve_cached(*exchange_);
        return;
    }
    if (matched.later_steps.is_known() && !makes_job_ && (!preset_ || preset_->is_shared) &&
        !admit_later_steps(*exchange_)) {
        return;
    }
    matched.executor && !makes_job_ ? start_heavy() : light_.start();
}

bool endpoint_call::retain_with_context() {
    exchange_->retain();
    try {
        if (!std::exchange(has_context_, true)) {
            prepare_context();
        }
        return true;
    } catch (...) {
        // A plain light route usually does without those functions, so its answer must not depend on them.
        if (const route& matched = *exchange_->matched(); matched.handler.plain && !matched.executor) {
            return true;
        }
        exchange_->respond(exchange_->answer_for_exception());
        return false;
    }
}

void endpoint_call::start_heavy() {
    if (!retain_with_context()) {
        return;
    }
    if (exchange_->request.context.cancel.is_stopped(stop_scope::steps)) {
        exchange_->stop(stop_event::job_abandoned);
        return;
    }
    try {
        if (!job_) {
            job_ = std::make_unique<heavy_job>(exchange_->request.context, exchange_->owner());
        }
        job_->start(exchange_);
    } catch (...) {
        exchange_->respond(exchange_->answer_for_exception());
    }
    exchange_->loop().refresh_now();  // The backend may have run it here.
}

void endpoint_call::prepare_context() {
    request_context& context = exchange_->request.context;
    context.jobs = preset_ ? *preset_ : job_options_for(*exchange_->matched(), exchange_->request);
    if (preset_ && preset_->caller_timeout && !preset_->is_shared) {
        context.jobs.timeout = timeout_in_worker(*exchange_->matched(), exchange_->request);
    }
    context.jobs.arrival = exchange_->arrival;
    context.admission = {};  // A step of its middleware does not get the handler in.
    if (const connection_limit& connections = exchange_->owner().served().connections;
        connections.is_near()) {
        context.jobs.max_queue = static_cast<std::uint32_t>(connections.max() / 16);
    }
    const auto due = [this](std::optional<async::duration> timeout) {
        return deadline_after(exchange_->arrival, timeout.value_or(async::duration{}));
    };
    context.deadline.store(std::min(due(context.jobs.timeout), due(context.jobs.caller_timeout)),
                           std::memory_order_relaxed);
}

response endpoint_call::call_plain() noexcept {
    const async::detail::log_tag_scope tagged{&exchange_->request.context.trace_tag};
    try {
        return exchange_->matched()->handler.plain(exchange_->request);
    } catch (...) {
        exchange_->request.write_late_json = {};
        return exchange_->answer_for_exception();
    }
}

task<response> endpoint_call::call_coroutine() {
    try {
        const route& matched = *exchange_->matched();
        const auto& function = makes_job_ ? matched.submit_job : matched.handler.coroutine;
        co_return co_await function(exchange_->request);
    } catch (...) {
        exchange_->request.write_late_json = {};
        co_return exchange_->answer_for_exception();
    }
}

}  // namespace sluice::detail
