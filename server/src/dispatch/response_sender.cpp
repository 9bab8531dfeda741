#include "dispatch/response_sender.hpp"

#include <cassert>

#include <fmt/format.h>

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/server/http/stream.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// What a new stream must find room for. It may never hold that much, or come to hold more.
constexpr std::size_t usual_stream_bytes = 32'768;

response refusal_for_answer(memory_lack lack) {
    if (lack == memory_lack::budget) {
        return memory_refusal();
    }
    return refusal_answer(refusal_reason::unsent_bytes,
                          "there is no memory for a large response: earlier ones have not been read "
                          "(limits.total_unsent_bytes)");
}

/// Whether the threads that run the route could, between them, make too many such answers at once. If not, a
/// request that only waits is not charged for its answer.
bool may_be_made_by_many(const route& matched, std::uint64_t size, const memory_budget& budget) {
    if (matched.executor) {
        return size * worker_count(*matched.executor) > budget.size() / 2;
    }
    return matched.handler.plain && size > budget.size() / 64;
}

/// What sluice's own parts of a stream's source hold: a compressor, and the chunks that a worker makes ahead.
std::size_t bytes_behind_stream(response& answer) {
    constexpr std::size_t compressor_bytes = 327'680;
    constexpr std::size_t bytes_made_ahead = 73'728;
    const body_source& source = *response_access::source(answer);
    return (answer.header("Content-Encoding") && !source.file() ? compressor_bytes : 0) +
           (source.runs_on ? bytes_made_ahead : 0);
}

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

/// The route's `client` is not called just for this.
void response_sender::charge_caller() const noexcept {
    const request_data& request = exchange_->request;
    exchange_->charge_to(request.from ? request.from->id : caller{request}.id);
}

bool response_sender::refuse_for_lack_of_memory() {
    const request_data& request = exchange_->request;
    const memory_budget& budget = exchange_->budget();
    memory_lack lack = memory_lack::none;
    charge_caller();
    if (exchange_->endpoint.makes_job()) {
        // The job holds a copy of the request, and the store makes another while it writes.
        const std::size_t size =
            request.head.size() + exchange_->matched()->bytes_to_store(request.body().size());
        lack =
            exchange_->lack_for(memory_use::jobs, std::min<std::uint64_t>(2 * size, budget.size() / 4 * 3));
        submission_share_.resize(
            lack == memory_lack::none ? std::min<std::uint64_t>(size, budget.size() / 4) : 0,
            memory_use::jobs, *exchange_);
    } else if (request.method_name != "HEAD") {
        using basis = answer_sizes::forecast::basis;
        const auto [size, from] = exchange_->owner().served().answers.expected_for(request);
        // An idempotent request can still be refused afterwards, so a guess is not held against it. That is,
        // unless it is a good one and its client holds such an answer already, or the answer could not even
        // be made.
        const bool is_heeded = from == basis::same_target ||
                               !exchange_->matched()->is_idempotent(request.method_name) ||
                               (from == basis::all_alike && budget.held_by(exchange_->payer()) >= size / 2) ||
                               (budget.is_tight() && budget.used() + size > budget.size() / 2 * 3);
        if (is_heeded && (size >= small_body_bytes || budget.is_tight())) {
            lack = exchange_->lack_for(memory_use::unsent, size);
        }
        if (lack == memory_lack::none && (is_heeded || from != basis::last_alike) &&
            may_be_made_by_many(*exchange_->matched(), size, budget)) {
            answer_share_.resize(size, memory_use::unsent, *exchange_);
        }
    }
    if (lack != memory_lack::none) {
        exchange_->respond(refusal_for_answer(lack));
    }
    return lack != memory_lack::none;
}

void response_sender::find_room_for(response& answer) {
    const request_data& request = exchange_->request;
    const route* const matched = exchange_->matched();
    answer_share_.clear();
    if (request.stored_job || request.method_name == "HEAD") {
        return;
    }
    const std::size_t size = answer.is_streamed() ? usual_stream_bytes : answer.body().size();
    const bool matters =
        size >= small_body_bytes || (size > negligible_bytes && exchange_->budget().is_tight());
    if (matched && (matters || matched->gives_large_answers.load(std::memory_order_relaxed)) &&
        !answer.is_streamed() && answer.code() < status::bad_request) {
        learn_size(size);
    }
    if (!matters) {
        return;
    }
    charge_caller();
    if (!exchange_->endpoint.preset() && !may_have_acted(request, matched)) {
        if (const memory_lack lack = exchange_->lack_for(memory_use::unsent, size);
            lack != memory_lack::none) {
            answer = refusal_for_answer(lack);
            return;
        }
    }
    answer_share_.resize(answer.body().size(), memory_use::unsent, *exchange_);
}

void response_sender::learn_size(std::size_t size) const noexcept {
    const route& matched = *exchange_->matched();
    if (!matched.gives_large_answers.load(std::memory_order_relaxed)) {
        matched.gives_large_answers = true;
    }
    exchange_->owner().served().answers.learn(exchange_->request, size);
}

void response_sender::on_large_piece(std::size_t size) noexcept {
    if (exchange_->matched()) {
        learn_size(size);
    }
    if (pump_->works_ahead() && size > answer_share_.size()) {
        answer_share_.resize(size, memory_use::unsent, *exchange_);
    }
}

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
    answer_share_.clear();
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
    charge_caller();
    answer_share_.resize(answer_share_.size() + bytes_behind_stream(answer), memory_use::unsent, *exchange_);
    stream_scope_.follows_topic = false;
    pump_ = std::make_unique<body_pump>(*exchange_, response_access::source(answer));
    encoder.send(std::move(answer));
    exchange_->start_task(run_stream(alive), stream_scope_, stop_scope::delivery);
}

/// It needs no task, as nothing has to be waited for.
void response_sender::send_cached_file(response&& answer, const file_span& whole) {
    response_encoder& encoder = *exchange_->encoder();
    answer_share_.clear();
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
    answer_share_.clear();
    const async::duration took = exchange_->loop().refresh_now() - exchange_->arrival;
    exchange_->owner().meter().record_stream(matched, outcome, took);
    if (failure) {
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
    charge_caller();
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
