#include "dispatch/processes/served_call.hpp"

#include <sluice/executor/detail/blocking.hpp>
#include <sluice/server/detail/batch_adapters.hpp>

namespace sluice::detail {

served_call::served_call(message job, const service& served, async::io_context& loop,
                         stored_job_signals& signals)
    : served_{&served}, job_{std::move(job)} {
    request_.bounds = &served.bounds;
    request_.disk = &served.disk;
    request_.reloads = &served.reloads;
    request_.stored_job = &signals;
    request_.context.origin = &loop;
    request_.context.owner = this;
    unwanted = request_.context.cancel.token(stop_scope::handler);
    scope_.blocks_worker = scope_.blocks_origin = stream_scope_.blocks_origin = true;

    unpacker in{job_.head};
    header = call_header::unpack(in);
    try {
        matched_ = &unpack_job(in, job_, served.routes, request_);
        function = matched_->handler.batch.get();
        may_repeat = matched_->is_idempotent(request_.method_name);
    } catch (...) {
        fail();
    }
}

void served_call::run(executor& own) noexcept {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    scope_.held_worker = &own;
    try {
        if (matched_->handler.plain) {
            const blocking_section section{&scope_, &own, unwanted};
            answer_ = matched_->handler.plain(request_);
        } else {
            run_on_this_thread(await_answer(), {unwanted, &scope_}, nullptr);
        }
    } catch (...) {
        fail();
    }
}

task<> served_call::await_answer() {
    answer_ = co_await matched_->handler.coroutine(request_);
}

void served_call::load(void* inputs) {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    matched_->handler.batch->load(request_, inputs);
}

void served_call::deliver(void* result) {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    answer_ = matched_->handler.batch->to_response(result, request_);
}

void served_call::fail() noexcept {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    answer_ = served_->errors.for_exception(request_, matched_);
}

body_source::piece served_call::produce(executor& own) {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    const blocking_section section{&stream_scope_, &own, unwanted};
    return response_access::source(answer_.value())->plain()->produce();
}

void served_call::run_step() {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    steps->run_next();
}

void served_call::use_loop() {
    steps = std::make_unique<producer_steps>();
    stream_scope_.runner = steps.get();
}

void served_call::start_on_loop(task<> work) {
    spawn(std::move(work), stream_scope_);
}

void served_call::spawn(task<> work, request_scope& scope) {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    std::move(work).start_here({request_.context.cancel.token(stop_scope::delivery), &scope});
}

void served_call::resume(std::coroutine_handle<> task) {
    const async::detail::log_tag_scope tagged{&request_.context.trace_tag};
    task.resume();
}

void served_call::stop(stop_reason why) noexcept {
    request_.context.cancel.set_reason(why);
    if (why != stop_reason::none) {
        request_.context.cancel.stop(stop_scope::handler);
    }
    request_.context.cancel.stop(stop_scope::delivery);
}

}  // namespace sluice::detail
