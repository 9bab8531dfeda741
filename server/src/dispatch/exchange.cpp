#include "dispatch/exchange.hpp"

#include <fmt/format.h>

namespace sluice::detail {
namespace {

task<> then_stop(task<> work, async::io_context& context) {
    co_await std::move(work);
    context.stop();
}

/// A worker stays with its task, so that `threads` bounds coroutine handlers as it does plain ones.
void run_on_this_thread(task<> work, const std::stop_token& stop) {
    if (async::io_context::try_current()) {
        std::move(work).start_here(stop);
        return;
    }
    thread_local async::io_context own;
    own.restart();
    then_stop(std::move(work), own).start(own.get_scheduler(), stop);
    own.run();
}

}  // namespace

void exchange::begin(responder& client, std::optional<std::uint64_t> body_length) {
    client_ = &client;
    matched = owner_->served().routes.find(method_name, encoded_path, encoded_params);
    if (!matched) {
        answer_unrouted();
    } else if (body_length == 0) {
        invoke();
    } else if (body_length > body_limit()) {
        refuse_large_body();
    } else {
        keep_head();
        client.want_body();
    }
}

void exchange::add_body(std::string_view piece) {
    if (concluded_) {
        return;
    }
    if (piece.size() > body_limit() - content.size()) {
        refuse_large_body();
    } else {
        content += piece;
    }
}

void exchange::end_body() {
    if (!concluded_) {
        invoke();
    }
}

void exchange::fail(responder& client, const problem& why) {
    client_ = &client;
    conclude(why);
}

void exchange::clear() noexcept {
    request_data::clear();
    holds_ = 1;
    concluded_ = false;
    stop_ = std::stop_source{std::nostopstate};
    worked_.reset();
}

void exchange::let_go::operator()(exchange* held) const noexcept {
    if (--held->holds_ == 0) {
        held->owner_->recycle(*held);
    }
}

exchange::hold exchange::keep() noexcept {
    ++holds_;
    return hold{this};
}

void exchange::release() noexcept {
    const hold protocols{this};
    client_ = nullptr;
    if (!concluded_) {
        stop_.request_stop();
    }
}

void exchange::answer_unrouted() {
    const std::string allowed = owner_->served().routes.allowed_methods(encoded_path);
    if (allowed.empty()) {
        conclude(problem{status::not_found, "no route has this path"});
    } else if (method_name == "OPTIONS") {
        conclude(response{status::no_content}.set_header("Allow", allowed));
    } else {
        conclude(response{problem{status::method_not_allowed, "this path takes " + allowed}}.set_header(
            "Allow", allowed));
    }
}

std::uint64_t exchange::body_limit() const noexcept {
    return matched->options.max_body.value_or(owner_->served().bounds.body_bytes);
}

void exchange::refuse_large_body() {
    conclude(problem{status::content_too_large,
                     fmt::format("the body is longer than {} bytes ({})", body_limit(),
                                 matched->options.max_body ? "the route's max_body" : "limits.body_bytes")});
}

void exchange::invoke() {
    if (!matched->executor && matched->handler.plain) {
        conclude(call_plain());
    } else {
        invoke_for_later();
    }
}

[[gnu::noinline]] void exchange::invoke_for_later() {
    keep_head();
    stop_ = {};
    if (matched->executor) {
        submit(*matched->executor, {});
        held_by_job_ = keep();
    } else {
        answer_from_coroutine(keep()).start_here(stop_.get_token());
    }
}

response exchange::call_plain() noexcept {
    try {
        return matched->handler.plain(*this);
    } catch (...) {
        return answer_for_exception();
    }
}

task<response> exchange::call_coroutine() {
    try {
        co_return co_await matched->handler.coroutine(*this);
    } catch (...) {
        co_return answer_for_exception();
    }
}

task<> exchange::answer_from_coroutine(hold) {
    response answer = co_await call_coroutine();
    if (async::io_context::try_current() != &owner_->context()) {
        co_await owner_->context().schedule();
    }
    conclude(std::move(answer));
}

task<> exchange::work_in_coroutine() {
    worked_ = co_await call_coroutine();
    finish();
}

response exchange::answer_for_exception() const noexcept {
    try {
        throw;
    } catch (const problem& meant) {
        return meant;
    } catch (const cancelled&) {
        return problem{status::service_unavailable, "the request was cancelled"};
    } catch (...) {
        owner_->served().log.error(fmt::format("the handler of {} threw: {}", matched->name(),
                                               async::describe(std::current_exception())));
        return problem{status::internal_server_error};
    }
}

void exchange::conclude(response&& answer) {
    if (!std::exchange(concluded_, true) && client_) {
        client_->send(std::move(answer));
    }
}

void exchange::work() noexcept {
    backend_label = backend_name();
    if (matched->handler.plain) {
        worked_ = call_plain();
        finish();
    } else {
        run_on_this_thread(work_in_coroutine(), stop_.get_token());
    }
}

void exchange::on_end(job_end how) {
    const hold held = std::move(held_by_job_);
    conclude(how == job_end::ran ? std::move(*worked_) : problem{status::service_unavailable});
}

}  // namespace sluice::detail
