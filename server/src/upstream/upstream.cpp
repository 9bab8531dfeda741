#include <fmt/format.h>

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/server/problem.hpp>
#include <sluice/server/upstream/upstream.hpp>

#include "dispatch/exchange.hpp"
#include "handlers/content/charset.hpp"
#include "handlers/content/parameters.hpp"
#include "http/response_access.hpp"
#include "plumbing/utf8.hpp"
#include "upstream/outgoing_access.hpp"
#include "upstream/stand_ins.hpp"
#include "upstream/stream_relay.hpp"

namespace sluice {

namespace detail {

namespace {

/// Moves to the thread that has the connections, and back. With a `stream`, a 2xx answer's body is left to
/// that.
task<response> await_call(upstream_state& target, outgoing_request& asked,
                          std::shared_ptr<stream_relay>* stream) {
    const async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    const request_scope* const scope = request_scope::of(inherited.context);
    request_context* const request = scope && !scope->blocks_origin ? &scope->request() : nullptr;
    target.require_settings();  // Before a thread is started too early.
    async::io_context& caller = async::io_context::current();
    dispatcher& thread = request ? exchange::of(*request).owner() : target.own_thread.get();

    response answer;
    async::detail::outcome_of<void> outcome;
    try {
        co_await async::detail::resume_on{request ? thread.context() : caller};
        call_context context = scope ? call_context{*scope} : call_context{};
        co_await async::detail::resume_on{thread.context()};
        auto made = std::make_unique<call>(target, thread, context, std::move(asked), stream != nullptr);
        co_await made->run(answer, request, scope ? scope->rule() : step_deadline::none);
        if (stream && is_success(answer.code())) {
            *stream = stream_relay::start(std::move(made), request);
        }
    } catch (...) {
        outcome.error = std::current_exception();
    }
    co_await async::detail::resume_on{caller};
    outcome.take();
    co_return answer;
}

void require_success(response& answer, const call_name& call, std::string_view upstream) {
    if (!is_success(answer.code())) {
        const std::string text =
            fmt::format("{} gave the status {}", call.at(upstream), static_cast<int>(answer.code()));
        throw upstream_error{upstream_failure::status, text, std::move(answer)};
    }
}

/// Throws a `problem`.
void read_answer_as_json(const response& answer, slot target) {
    const bool has_no_content = answer.code() == status::no_content || answer.code() == status::reset_content;
    if (has_no_content && target.type->kind == value_kind::optional) {
        return;
    }
    // Servers name such a charset by default, whatever they send. Text that is valid UTF-8 is hardly ever in
    // it.
    const std::optional<std::string> charset =
        find_parameter(answer.header("Content-Type").value_or(""), "charset");
    if (charset && is_latin_1(*charset) && utf8_prefix_length(answer.body()) < answer.body().size()) {
        read_json(latin_1_to_utf_8(answer.body()), target);
    } else {
        read_json(answer.body(), target);
    }
}

}  // namespace

}  // namespace detail

task<upstream_stream> upstream::open(outgoing_request& asked) {
    const detail::call_name call{asked};
    std::shared_ptr<detail::stream_relay> rest;
    response answer = co_await detail::await_call(*state_, asked, &rest);
    detail::require_success(answer, call, state_->name);
    co_return upstream_stream{std::move(answer), std::move(rest)};
}

task<response> upstream::fetch(outgoing_request& asked) {
    return detail::await_call(*state_, asked, nullptr);
}

task<std::string> upstream::fetch_body(outgoing_request& asked) {
    const detail::call_name call{asked};
    response answer = co_await fetch(asked);
    detail::require_success(answer, call, state_->name);
    co_return std::move(detail::response_access::body(answer));
}

task<> upstream::fetch_json(outgoing_request& asked, detail::slot target) {
    const detail::call_name call{asked};
    detail::outgoing_access::accepted_type(asked) = media::json.text();
    response answer = co_await fetch(asked);
    detail::require_success(answer, call, state_->name);
    try {
        detail::read_answer_as_json(answer, target);
    } catch (const problem& unfit) {
        throw upstream_error{
            upstream_failure::invalid,
            fmt::format("{} gave JSON that does not fit: {}", call.at(state_->name), unfit.detail()),
            std::move(answer)};
    }
}

void upstream::replace_with(async::unique_function<response(const outgoing_request&)> fake) {
    state_->replace_network(detail::function_stand_in(std::move(fake)));
}

}  // namespace sluice
