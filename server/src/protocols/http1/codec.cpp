#include "protocols/http1/codec.hpp"

#include "http/response_access.hpp"
#include "protocols/http1/response_writer.hpp"

namespace sluice::detail {
namespace {

/// Reading goes on this far behind an unanswered request, so that a client that hangs up is noticed.
constexpr std::size_t max_unread_bytes = 65'536;
/// Beyond this, a new connection is cheaper than reading a body that nobody wants.
constexpr std::uint64_t max_skipped_bytes = 262'144;

}  // namespace

void http1_codec::attach(http1_session& session) noexcept {
    session_ = &session;
    wire_ = session.wire_;
}

void http1_codec::on_input(std::string_view bytes) {
    if (unread_.empty()) {
        advance(bytes);
        if (bytes.empty()) {
            settle();
            return;
        }
    }
    keep_unread(bytes);
    proceed();
}

[[gnu::noinline]] void http1_codec::keep_unread(std::string_view bytes) {
    if (held_.resize_within_cap(unread_.size() + bytes.size(), memory_use::unread, wire_->memory()) ||
        phase_ == phase::switched) {
        unread_.append(bytes);
        return;
    }
    // Requests behind the present one have not been accepted, and closing has their client send them again.
    unread_.reset(0);
    last_request_ = true;
    if (exchange_ && std::exchange(phase_, phase::answer) != phase::answer) {
        advancing_ = true;
        exchange_->body.on_overflow();
        advancing_ = false;
    }
}

void http1_codec::on_input_end() {
    input_ended_ = true;
    proceed();
}

void http1_codec::on_timeout() {
    if (phase_ == phase::head) {
        fail(
            problem{status::request_timeout, "the header fields came too slowly (limits.header_timeout_ms)"});
    } else if (phase_ == phase::body) {
        fail(problem{status::request_timeout, "the body stopped coming (limits.body_timeout_ms)"});
    } else {
        phase_ == phase::between
            ? wire_->log_close(close_cause::idle, idle_close_reason)
            : wire_->log_close(close_cause::bad_input, "the body stopped coming (limits.body_timeout_ms)");
        wire_->close();
    }
}

void http1_codec::on_grace_end() {
    if (exchange_) {
        exchange_->on_grace_end();
    }
}

void http1_codec::on_server_stop() {
    last_request_ = true;
    if (exchange_) {
        exchange_->sender.on_server_stop();
    }
    proceed();
}

void http1_codec::on_drained() {
    if (exchange_) {
        exchange_->sender.on_room();
    }
    proceed();
}

[[gnu::noinline]] void http1_codec::proceed() {
    if (!advancing_) {
        std::string_view input = unread_.view();
        advance(input);
        unread_.consume(unread_.size() - input.size());
        held_.resize(unread_.size(), memory_use::unread, wire_->memory());
        if (unread_.empty()) {
            unread_.reset(0);
        }
        settle();
    }
}

void http1_codec::want_body() {
    if (phase_ != phase::body_unasked && phase_ != phase::body_paused) {
        return;
    }
    if (phase_ == phase::body_unasked && parser_.head().expects_continue && !streaming_) {
        wire_->output().tail().append("HTTP/1.1 100 Continue\r\n\r\n");
    }
    phase_ = phase::body;
    proceed();
}

void http1_codec::pause_body() {
    phase_ = phase::body_paused;
}

[[gnu::flatten]] void http1_codec::send(response&& answer) {
    const bool for_head = exchange_->request.method_name == "HEAD";
    const bool for_1_0 = parser_.head().is_1_0;
    const service& served = dispatch_->served();
    last_request_ =
        last_request_ || response_access::closes(answer) ||
        served.is_stopping.load(std::memory_order_relaxed) ||
        (answer.code() == status::service_unavailable && served.connections.is_near()) ||
        (phase_ != phase::answer && (answer.code() == status::content_too_large || !can_skip_body()));
    if (answer.body().size() >= small_body_bytes || answer.is_streamed()) {
        wire_->memory().charge_to(exchange_->payer());  // Behind a proxy, each request has its own client.
    }
    if (const auto& source = response_access::source(answer)) {
        if (answer.code() == status::switching_protocols) {
            switch_protocols(answer);
            return;
        }
        streaming_ = true;
        const bool open_ended = !source->length && !for_head;
        chunking_ = open_ended && !for_1_0;
        ends_by_closing_ = open_ended && for_1_0;
        last_request_ = last_request_ || ends_by_closing_;
    }
    write_response(
        wire_->output(), std::move(answer),
        {.date = &dispatch_->date(), .for_head = for_head, .for_1_0 = for_1_0, .closes = last_request_});
    answered_ = !streaming_;
    if (!advancing_) {
        proceed();
    }
}

void http1_codec::switch_protocols(const response& answer) {
    write_switch(wire_->output(), answer, dispatch_->date());
    phase_ = phase::switched;
    last_request_ = true;
    chunking_ = false;
    proceed();
}

void http1_codec::send_piece(std::string&& piece) {
    leading_zeros_ = 0;
    chunking_ ? write_chunk(wire_->output(), std::move(piece)) : wire_->output().append(std::move(piece));
    wire_->flush();
}

void http1_codec::send_file(const file_span& span) {
    wire_->output().append_file(span);
    wire_->flush_now();  // The queue has room for only one file.
}

/// A chunk's size may have leading zeros, but parsers allow only so many digits.
void http1_codec::probe_client() {
    constexpr int max_leading_zeros = 5;
    if (chunking_ && leading_zeros_ < max_leading_zeros) {
        ++leading_zeros_;
        wire_->output().tail().append("0");
        wire_->flush();
    }
}

void http1_codec::end_stream(bool complete) {
    if (std::exchange(leading_zeros_, 0) > 0 && !complete) {
        wire_->output().tail().append("1\r\n");  // Or the zeros could pass for the last chunk.
    }
    if (complete && chunking_) {
        write_chunk(wire_->output(), {});
    }
    if (std::exchange(ends_by_closing_, false) && !complete) {
        wire_->flush_now();
        wire_->abort();
    }
    last_request_ = last_request_ || !complete;
    streaming_ = false;
    answered_ = true;
    proceed();
}

void http1_codec::evict() {
    wire_->log_close(close_cause::memory, memory_close_reason);
    if (exchange_->is_answered() || wire_->blocked()) {
        wire_->abort();
    } else {
        last_request_ = true;
        exchange_->refuse(memory_refusal());
    }
}

void http1_codec::on_body(std::string_view piece) {
    body_left_ -= std::min<std::uint64_t>(body_left_, piece.size());
    exchange_->body.add(piece);
}

void http1_codec::advance(std::string_view& input) {
    advancing_ = true;
    while (step(input)) {
    }
    advancing_ = false;
}

/// False once nothing more can be done for now.
bool http1_codec::step(std::string_view& input) {
    if (answered_) {
        answered_ = false;
        exchange_.reset();
        phase_ = body_left_ > 0 && !last_request_ ? phase::body_skipped : phase::between;
    }
    if (phase_ == phase::answer || phase_ == phase::body_unasked || phase_ == phase::body_paused ||
        phase_ == phase::switched) {
        if (phase_ == phase::switched) {
            exchange_->sender.advance_tunnel(input, input_ended_, wire_->output());
        }
        if (input_ended_) {
            exchange_->on_half_close();
        }
        return answered_;
    }
    if (input.empty()) {
        if (input_ended_ && exchange_) {
            exchange_->is_cut_off = true;
            fail(problem{status::bad_request, "the connection ended in the middle of the request"});
            return true;
        }
        return false;
    }
    if (phase_ == phase::between && !begin_request(input)) {
        return false;
    }
    if (phase_ == phase::head) {
        read_head(input);
    } else if (phase_ == phase::body) {
        read_body(input);
    } else {
        const std::size_t skipped = std::min<std::uint64_t>(body_left_, input.size());
        input.remove_prefix(skipped);
        body_left_ -= skipped;
        phase_ = body_left_ > 0 ? phase::body_skipped : phase::between;
    }
    return true;
}

bool http1_codec::begin_request(std::string_view& input) {
    while (!input.empty() && (input.front() == '\r' || input.front() == '\n')) {
        input.remove_prefix(1);
    }
    if (input.empty() || last_request_ || wire_->blocked() ||
        (wire_->output().size() >= output_queue::large && !wire_->flush_now())) {
        return false;
    }
    is_new = false;
    exchange_ = dispatch_->open();
    exchange_->request.peer = &wire_->peer;
    parser_.start(exchange_->request);
    phase_ = phase::head;
    head_is_timed_ = false;
    return true;
}

void http1_codec::read_head(std::string_view& input) {
    const auto progress = parser_.parse_head(input);
    if (progress == request_parser::progress::failed) {
        fail(parser_.failure());
    } else if (progress == request_parser::progress::complete) {
        const framing& head = parser_.head();
        last_request_ = last_request_ || !head.keep_alive;
        client_is_done_ = !head.keep_alive && !head.has_body();  // Some send a line break after a body.
        body_left_ = head.content_length;
        phase_ = head.has_body() ? phase::body_unasked : phase::answer;
        exchange_->begin(*this, head.chunked ? std::nullopt : std::optional{head.content_length});
    }
}

[[gnu::noinline]] void http1_codec::read_body(std::string_view& input) {
    const auto progress = parser_.parse_body(input, *this);
    if (progress == request_parser::progress::failed) {
        fail(parser_.failure());
    } else if (progress == request_parser::progress::complete) {
        phase_ = phase::answer;
        exchange_->body.end();
    }
}

void http1_codec::fail(const problem& why) {
    wire_->log_close(close_cause::bad_input, why.detail());
    last_request_ = true;
    phase_ = phase::answer;
    exchange_->fail(*this, why);
}

bool http1_codec::can_skip_body() const noexcept {
    const bool withheld = phase_ == phase::body_unasked && parser_.head().expects_continue;
    return !parser_.head().chunked && !withheld && body_left_ <= max_skipped_bytes;
}

/// Sends what has been written, and tells the connection what to wait for.
void http1_codec::settle() {
    count_own_memory();
    if (!exchange_ && (last_request_ || (input_ended_ && unread_.empty()))) {
        if (client_is_done_ && unread_.empty()) {
            wire_->expect_no_more_input();
        }
        wire_->finish();
        return;
    }
    const bool flushed = wire_->flush();
    wire_->set_reading(unread_.size() < max_unread_bytes);
    if (phase_ != phase::head || !head_is_timed_) {
        wire_->set_timeout(awaiting());
    }
    head_is_timed_ = phase_ == phase::head && flushed;
    if (phase_ == phase::between && unread_.empty()) {
        session_->release_codec();
    }
}

/// A request that was answered within one call has ended by now, and so counts nothing.
void http1_codec::count_own_memory() noexcept {
    if (!exchange_) {
        own_share_.clear();
        return;
    }
    const request_data& request = exchange_->request;
    const std::size_t head =
        phase_ == phase::head ? request.head.size() + request.fields.size() * sizeof(field) : 0;
    own_share_.resize(sizeof(*this) + exchange::usual_bytes() + head, memory_use::connections,
                      wire_->memory());
}

timeout_kind http1_codec::awaiting() const noexcept {
    switch (phase_) {
        case phase::between:
            return timeout_kind::request;
        case phase::head:
            return timeout_kind::head;
        case phase::body:
        case phase::body_skipped:
            return timeout_kind::progress;
        default:
            return timeout_kind::nothing;
    }
}

}  // namespace sluice::detail
