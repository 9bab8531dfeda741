#include "dispatch/response_sender.hpp"

#include <cassert>

#include <fmt/format.h>

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/server/http/stream.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// To a client that asks with HEAD, it looks like a stream of the length that the upstream has given, if any.
void frame_absent_body(response& answer, bool is_for_head) {
    const std::optional<std::uint64_t> length = take_absent_length(answer);
    if (is_for_head) {
        response_access::source(answer) = std::make_shared<body_source>(body_source{{}, length});
    } else {
        answer.remove_header("Content-Encoding");
    }
}

}  // namespace

response_sender::response_sender(exchange& owner) noexcept
    : exchange_{&owner},
      stream_scope_{owner.request.context, step_deadline::none},
      tunnel_scope_{owner.request.context, step_deadline::per_step} {}

void response_sender::evict() {
    const exchange_ref alive{exchange_};
    if (response_encoder* const encoder = exchange_->encoder()) {
        encoder->evict();
    }
}

void response_sender::start(response&& answer) {
    assert(exchange_->phase() == request_phase::sending);
    if (response_access::lacks_body(answer)) [[unlikely]] {
        frame_absent_body(answer, exchange_->request.method_name == "HEAD");
    }
    if (answer.is_streamed()) {
        answer.code() == status::switching_protocols ? start_tunnel(std::move(answer))
                                                     : start_stream(std::move(answer));
    } else if (response_access::refusal(answer).reason != refusal_reason::none) {
        start_refusal(std::move(answer));
    } else {
        send_whole(std::move(answer));
    }
}

void response_sender::send_whole(response&& answer) {
    exchange_->answer_room.on_sent();
    exchange_->finish();
    if (response_encoder* const encoder = exchange_->encoder()) {
        encoder->send(std::move(answer));
    }
}

void response_sender::start_refusal(response&& answer) {
    const refusal_mark mark = response_access::refusal(answer);
    dispatcher& thread = exchange_->owner();
    thread.meter().record_refusal(exchange_->matched(), mark.reason);
    const async::time_point now = exchange_->loop().recent_now();
    const async::time_point due = thread.pacer().schedule(
        exchange_->client_id(), now, exchange_->arrival + std::chrono::milliseconds{mark.max_delay_ms});
    if (due <= now) {
        send_whole(std::move(answer));
        return;
    }
    exchange_->endpoint.leave_flight();
    exchange_->start_task(send_refusal_later(std::move(answer), due - now, exchange_), stream_scope_,
                          stop_scope::delivery);
}

task<> response_sender::send_refusal_later(response answer, async::duration delay, exchange_ref) {
    try {
        co_await sleep_for(delay);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): it is sent at once instead
    }
    send_whole(std::move(answer));
}

void response_sender::start_stream(response&& answer) {
    if (const status code = answer.code();
        code == status::no_content || code == status::reset_content || code == status::not_modified) {
        start(std::move(answer.set_body({})));
        return;
    }
    const exchange_ref alive{exchange_};
    response_encoder& encoder = *exchange_->encoder();
    if (exchange_->request.method_name == "HEAD") {
        exchange_->finish();
        encoder.send(std::move(answer));
        encoder.end_stream(true);
        return;
    }
    if (file_reader* const file = response_access::source(answer)->file();
        file && encoder.sends_files() && encoder.has_room()) {
        if (const std::optional<file_span> whole = file->take_cached()) {
            send_cached_file(std::move(answer), *whole);
            return;
        }
    }
    exchange_->retain();
    if (const route* const matched = exchange_->matched();
        matched && matched->handler.plain && !matched->executor &&
        std::holds_alternative<body_source::async_producer>(response_access::source(answer)->content)) {
        std::ignore = exchange_->endpoint.retain_with_context();  // The producer may await steps.
    }
    exchange_->answer_room.on_stream(answer);
    stream_scope_.follows_topic = false;
    pump_ = std::make_unique<body_pump>(*exchange_, response_access::source(answer));
    encoder.send(std::move(answer));
    exchange_->start_task(run_stream(alive), stream_scope_, stop_scope::delivery);
}

/// It needs no task, as nothing has to be waited for.
void response_sender::send_cached_file(response&& answer, const file_span& whole) {
    response_encoder& encoder = *exchange_->encoder();
    exchange_->answer_room.on_sent();
    exchange_->owner().meter().record_stream(exchange_->matched(), stream_outcome::complete,
                                             exchange_->loop().recent_now() - exchange_->arrival);
    exchange_->finish({stream_outcome::complete, whole.length});
    encoder.send(std::move(answer));
    encoder.send_file(whole);
    encoder.end_stream(true);
}

task<> response_sender::run_stream(exchange_ref) {
    stream_outcome outcome = stream_outcome::complete;
    std::exception_ptr failure;
    try {
        if (server_is_stopping_ && stream_is_endless()) {
            throw cancelled{};
        }
        co_await pump_->run();
    } catch (const cancelled&) {
        // A stream that was only assumed to be endless may have had more to say, so it must break visibly.
        const bool has_no_end = pump_->is_declared_endless() || stream_scope_.follows_topic;
        outcome = server_is_stopping_ && stream_is_endless() && has_no_end ? stream_outcome::complete
                                                                           : stream_outcome::cancelled;
    } catch (...) {
        outcome = stream_outcome::failed;
        failure = std::current_exception();
    }
    co_await async::detail::resume_on{exchange_->loop()};
    end_stream(outcome, failure);
    pump_.reset();
}

void response_sender::end_stream(stream_outcome outcome, const std::exception_ptr& failure) {
    if (exchange_->phase() == request_phase::done) {
        return;
    }
    const route* const matched = exchange_->matched();
    const std::uint64_t bytes = pump_->bytes_sent();
    const bool tells_client = failure && pump_->has_events();
    exchange_->answer_room.on_sent();
    const async::duration took = exchange_->loop().refresh_now() - exchange_->arrival;
    exchange_->owner().meter().record_stream(matched, outcome, took);
    const bool was_left_stalled = outcome == stream_outcome::cancelled && !server_is_stopping_ &&
                                  !stream_is_endless() && pump_->is_stalled(exchange_->loop().recent_now());
    if (failure || was_left_stalled) {
        record_break();
    }
    if (tells_client) {
        send_error_event(failure);
    } else if (failure) {
        exchange_->owner().served().log.error(fmt::format(
            "the stream of {} threw: {}. It was cut off after {} bytes and {} ms", name_of_route(matched),
            async::detail::describe(failure), bytes, took / std::chrono::milliseconds{1}));
    }
    exchange_->finish({outcome, bytes});
    if (response_encoder* const encoder = exchange_->encoder()) {
        encoder->end_stream(outcome == stream_outcome::complete || tells_client);
    }
}

void response_sender::record_break() const {
    if (!exchange_->request.stored_job) {
        exchange_->owner().meter().record_failure(exchange_->matched(), exchange_->request.method_name,
                                                  blame_stream(*exchange_));
    }
}

void response_sender::send_error_event(const std::exception_ptr& failure) const {
    response error;
    try {
        std::rethrow_exception(failure);
    } catch (...) {
        error = exchange_->answer_for_exception();
    }
    exchange_->owner().served().errors.apply_error_page(error, exchange_->request, exchange_->matched());
    body_source::piece text = to_piece(event{.data = std::string{error.body()}, .type = "error"});
    if (response_encoder* const encoder = exchange_->encoder(); encoder && text) {
        encoder->send_piece(std::move(*text));
    }
}

void response_sender::start_tunnel(response&& answer) {
    const exchange_ref alive{exchange_};
    exchange_->retain();
    try {
        exchange_->endpoint.prepare_context();
    } catch (...) {
        start(exchange_->answer_for_exception());
        return;
    }
    exchange_->answer_room.charge_caller();
    exchange_->request.context.deadline = no_deadline;  // Only each step has one.
    tunnel_ = std::move(std::get<body_source::upgrade>(response_access::source(answer)->content).successor);
    start_tunnel_task(tunnel_->open(*exchange_));
    if (server_is_stopping_) {
        on_server_stop();
    }
    exchange_->encoder()->send(std::move(answer));
}

void response_sender::start_tunnel_task(task<> work) {
    exchange_->start_task(run_tunnel_task(std::move(work), exchange_), tunnel_scope_, stop_scope::handler);
}

task<> response_sender::run_tunnel_task(task<> work, exchange_ref) {
    bool has_thrown = false;
    try {
        task<> ends_before_the_exchange = std::move(work);
        co_await std::move(ends_before_the_exchange);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the usual end when the client has left
    } catch (...) {
        const async::detail::log_tag_scope tagged{&exchange_->request.context.trace_tag};
        exchange_->owner().served().errors.log_exception("the handler", exchange_->matched());
        has_thrown = true;
    }
    co_await async::detail::resume_on{exchange_->loop()};
    if (has_thrown) {
        record_break();
    }
}

void response_sender::on_chunk_timeout() {
    const problem late{status::gateway_timeout, "a chunk took longer than the route's chunk_timeout"};
    if (pump_->has_events()) {
        exchange_->owner().served().log.error(
            fmt::format("in {}, {}", name_of_route(exchange_->matched()), late.detail()));
    }
    end_stream(stream_outcome::failed, std::make_exception_ptr(late));
    exchange_->stop(stop_event::chunk_timeout);
}

void response_sender::on_room() noexcept {
    if (pump_) {
        pump_->on_room();
    }
}

void response_sender::on_server_stop() noexcept {
    server_is_stopping_ = true;
    if (tunnel_) {
        exchange_->stop(stop_event::tunnel_drained);
        tunnel_->on_server_stop();
    } else if (pump_ && stream_is_endless()) {
        exchange_->stop(stop_event::feed_drained);
    }
}

/// A producer that awaits steps is at work, and will come to an end, unless it only passes a topic on.
bool response_sender::stream_is_endless() const noexcept {
    const route* const matched = exchange_->matched();
    const bool awaits_steps = matched && matched->later_steps.has_streams() && !stream_scope_.follows_topic;
    return pump_->is_declared_endless() || (pump_->is_endless() && !awaits_steps);
}

void response_sender::on_detach() noexcept {
    if (tunnel_) {
        tunnel_->on_detach();
    }
}

}  // namespace sluice::detail
