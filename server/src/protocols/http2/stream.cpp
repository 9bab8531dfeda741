#include "protocols/http2/stream.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

#include "http/field_lists.hpp"
#include "protocols/http2/session.hpp"

namespace sluice::detail {

namespace {

constexpr std::size_t max_unsent_bytes = 65'536;
/// The window once the exchange asks for the body. Until then, a stream has HTTP/2's initial 64 KiB.
constexpr std::size_t wanted_body_window = 262'144;
constexpr std::size_t max_body_window = 4'194'304;
constexpr std::size_t usual_frame_bytes = 16'384;
/// A reset straight after an early answer makes some clients, such as curl 7.88, drop that answer.
constexpr std::size_t max_skipped_body_bytes = 262'144;

}  // namespace

void http2_stream::open(http2_session& session, std::int32_t id) {
    session_ = &session;
    id_ = id;
    opened_at_ = session.dispatch().context().recent_now();
    exchange_ = session.dispatch().open();
    exchange_->request.peer = &session.peer();
}

void http2_stream::on_head(header_block& block, bool ends_request) {
    input_ = block.expects_continue() ? input_state::awaiting_continue : input_state::paused;
    if (ends_request) {
        input_ = input_state::closed;
    }
    if (const std::optional<problem> fault = block.finish(exchange_->request)) {
        exchange_->fail(*this, *fault);
    } else {
        gave_priority_ = std::ranges::find(exchange_->request.fields, "priority", &field::name) !=
                         exchange_->request.fields.end();
        exchange_->begin(*this, ends_request ? 0 : block.content_length());
    }
}

void http2_stream::on_data(std::string_view piece) {
    note_progress();
    if (input_ == input_state::discarding) {
        discard(piece.size());
    } else if (input_ == input_state::refused) {
        dropped_ += piece.size();
    } else if (is_flowing() && unread_.empty()) {
        pass_on(piece);
    } else {
        keep_unread(piece);
    }
}

void http2_stream::keep_unread(std::string_view piece) {
    if (held_.resize_within_cap(unread_.size() + piece.size(), memory_use::unread, *exchange_)) {
        unread_.append(piece);
    } else {
        dropped_ = unread_.size() + piece.size();
        drop_unread();
        input_ = input_state::refused;
        exchange_->body.on_overflow();
    }
}

void http2_stream::drop_unread() noexcept {
    unread_.reset(0);
    held_.clear();
}

void http2_stream::refuse_input(const problem& why) {
    input_ = input_state::refused;
    exchange_->fail(*this, why);
}

void http2_stream::on_request_end() {
    window_share_.clear();
    if (expects_data()) {
        input_ = is_flowing() ? input_state::flowing_to_end : input_state::paused_at_end;
    } else {
        input_ = input_state::closed;
    }
    process_pending();
}

void http2_stream::on_response_end() {
    if (!expects_data() && input_ != input_state::refused) {
        return;
    }
    const bool has_stopped_sending = input_ == input_state::refused && dropped_ == 0;
    const std::size_t unacknowledged = unread_.size() + std::exchange(dropped_, 0);
    input_ = input_state::discarding;
    drop_unread();
    has_stopped_sending ? reset(NGHTTP2_NO_ERROR) : discard(unacknowledged);
}

void http2_stream::discard(std::size_t size) {
    dropped_ += size;
    if (dropped_ >= max_skipped_body_bytes) {
        reset(NGHTTP2_NO_ERROR);
    } else {
        checked(nghttp2_session_consume_stream(session_->engine(), id_, size));
    }
}

void http2_stream::on_input_end() {
    if (input_ == input_state::discarding) {
        reset(NGHTTP2_NO_ERROR);
    } else if (expects_data()) {
        exchange_->is_cut_off = true;
        refuse_input(problem{status::bad_request, "the connection ended in the middle of the request"});
    }
    exchange_->on_half_close();
}

void http2_stream::process_pending() {
    if (is_flowing() && !unread_.empty()) {
        held_.clear();  // The exchange counts these bytes from now on.
        pass_on(unread_.view());
        drop_unread();
    }
    if (input_ == input_state::flowing_to_end) {
        input_ = input_state::closed;
        exchange_->body.end();
    }
    if (has_room()) {
        exchange_->sender.on_room();
    }
}

void http2_stream::pass_on(std::string_view piece) {
    exchange_->body.add(piece);
    checked(nghttp2_session_consume_stream(session_->engine(), id_, piece.size()));
    grow_window(piece.size());
}

/// A client can send only one window in each round trip, so the window doubles while it keeps sending. A
/// stream that pauses may have to keep all of it, so the larger windows together stay well within the total
/// for that.
void http2_stream::grow_window(std::size_t received) {
    received_in_window_ += received;
    if (received_in_window_ < window_ / 2 || window_ >= max_body_window || !expects_data()) {
        return;
    }
    received_in_window_ = 0;
    memory_budget& budget = exchange_->budget();
    if (window_share_.resize(2 * window_, memory_use::windows, budget)) {
        window_ *= 2;
        checked(nghttp2_session_set_local_window_size(session_->engine(), 0, id_,
                                                      static_cast<std::int32_t>(window_)));
    } else {
        window_share_.resize(window_ > wanted_body_window ? window_ : 0, memory_use::windows, budget);
    }
}

std::optional<async::time_point> http2_stream::check_stall(async::time_point now) {
    const bool is_discarding = input_ == input_state::discarding;
    if (unsent() == 0 && !is_discarding && input_ != input_state::flowing) {
        return std::nullopt;
    }
    if (unsent() > 0 && !waits_for_window()) {
        last_progress_ = now;  // It waits for the socket, whose progress the connection watches.
    }
    const service& served = session_->dispatch().served();
    const bool memory_is_short = unsent() > 0 && served.memory.is_running_out(memory_use::unsent);
    const async::duration allowed = std::min<async::duration>(
        served.bounds.body_timeout, memory_is_short ? max_stall_in_shortage : served.bounds.body_timeout);
    if (now < last_progress_ + allowed) {
        return last_progress_ + allowed;
    }
    if (unsent() > 0) {
        reset(NGHTTP2_CANCEL);
    } else if (is_discarding) {
        reset(NGHTTP2_NO_ERROR);
    } else {
        refuse_input(problem{status::request_timeout, "the body stopped coming (limits.body_timeout_ms)"});
    }
    return std::nullopt;
}

bool http2_stream::waits_for_window() const noexcept {
    return nghttp2_session_get_stream_remote_window_size(session_->engine(), id_) <= 0 ||
           nghttp2_session_get_remote_window_size(session_->engine()) <= 0;
}

void http2_stream::close() noexcept {
    list_hook<open_tag>::unlink();
    list_hook<due_tag>::unlink();
    held_.clear();
    output_share_.clear();
    exchange_->share_while_busy(session_->busy_token());
    exchange_.reset();
}

void http2_stream::clear() noexcept {
    drop_unread();
    output_.release();
    window_share_.clear();
    sent_ = dropped_ = window_ = received_in_window_ = 0;
    input_ = input_state::closed;
    output_phase_ = output_state::unanswered;
}

void http2_stream::want_body() {
    note_progress();
    if (input_ == input_state::awaiting_continue && output_phase_ == output_state::unanswered) {
        const nghttp2_nv go_on = name_and_value(":status", "100");
        checked(nghttp2_submit_headers(session_->engine(), 0, id_, nullptr, &go_on, 1, nullptr));
    }
    if (expects_data()) {
        input_ = input_state::flowing;
    } else if (input_ == input_state::paused_at_end) {
        input_ = input_state::flowing_to_end;
    }
    if (window_ == 0) {
        window_ = exchange_->budget().is_tight() ? NGHTTP2_INITIAL_WINDOW_SIZE : wanted_body_window;
        checked(nghttp2_session_set_local_window_size(session_->engine(), 0, id_,
                                                      static_cast<std::int32_t>(window_)));
    }
    session_->mark_due(*this);
}

void http2_stream::pause_body() {
    if (is_flowing()) {
        input_ = input_ == input_state::flowing ? input_state::paused : input_state::paused_at_end;
    }
}

void http2_stream::send(response&& answer) {
    assert(output_phase_ == output_state::unanswered);
    const status code = answer.code();
    const body_source* const source = response_access::source(answer).get();
    const bool has_content = code != status::no_content && code != status::not_modified;
    if (has_content && code != status::reset_content) {
        output_.shared = response_access::shared(answer);
        output_.own = output_.shared ? std::string{} : std::move(response_access::body(answer));
    }
    const fmt::format_int status_text{static_cast<std::uint64_t>(code)};
    const fmt::format_int length{source ? source->length.value_or(0) : output_.size()};

    constexpr std::uint8_t lasting_name = NGHTTP2_NV_FLAG_NO_COPY_NAME;
    std::vector<nghttp2_nv>& fields = session_->scratch_fields();
    fields = {name_and_value(":status", {status_text.data(), status_text.size()}, lasting_name),
              name_and_value("date", session_->dispatch().date().text(), lasting_name)};
    if (!response_access::names_server(answer)) {
        fields.push_back(name_and_value("server", "sluice", lasting_name));
    }
    if (const std::string_view type = response_access::type(answer); has_content && !type.empty()) {
        fields.push_back(name_and_value("content-type", type, lasting_name));
    }
    if (has_content && (!source || source->length)) {
        fields.push_back(name_and_value("content-length", {length.data(), length.size()}, lasting_name));
    }
    for (std::string_view lines = response_access::field_lines(answer);
         const auto each = next_field(lines);) {
        if (!is_connection_specific(each->name)) {
            fields.push_back(name_and_value(each->name, each->value));
        }
    }

    const bool has_body = (source || output_.size() > 0) && exchange_->request.method_name != "HEAD";
    output_phase_ = source ? output_state::streaming : output_state::complete;
    sent_ = has_body ? 0 : output_.size();
    const nghttp2_data_provider body{{.ptr = this}, read_output};
    checked(nghttp2_submit_response(session_->engine(), id_, fields.data(), fields.size(),
                                    has_body ? &body : nullptr));
    note_progress();
    const service& served = session_->dispatch().served();
    output_share_.resize(output_.size(), memory_use::unsent, *exchange_);
    if (source || output_.size() > usual_frame_bytes) {
        interleave();
    }
    const bool is_last =
        response_access::closes(answer) || served.is_stopping.load(std::memory_order_relaxed);
    is_last ? session_->go_away() : session_->mark_due();
}

/// By RFC 9218's default, a long response would hold back all later ones until it has ended.
void http2_stream::interleave() noexcept {
    if (!gave_priority_) {
        const nghttp2_extpri shared{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
        nghttp2_session_change_extpri_stream_priority(session_->engine(), id_, &shared, 0);
    }
}

void http2_stream::send_piece(std::string&& piece) {
    assert(output_phase_ == output_state::streaming);
    if (unsent() == 0) {
        output_.own = std::move(piece);
        note_progress();
    } else {
        output_.own.erase(0, sent_).append(piece);
    }
    sent_ = 0;
    output_share_.resize(output_.own.capacity(), memory_use::unsent, *exchange_);
    nghttp2_session_resume_data(session_->engine(), id_);  // It fails only if the data was not deferred.
    session_->mark_due();
}

void http2_stream::probe_client() {
    checked(nghttp2_submit_ping(session_->engine(), 0, nullptr));
    session_->mark_due();
}

bool http2_stream::has_room() const noexcept {
    return unsent() < max_unsent_bytes;
}

void http2_stream::end_stream(bool complete) {
    if (complete) {
        output_phase_ = output_state::complete;
        nghttp2_session_resume_data(session_->engine(), id_);
        session_->mark_due();
    } else {
        reset(NGHTTP2_INTERNAL_ERROR);
    }
}

/// A 503 would keep the stream open for as long as the client withholds the window for it.
void http2_stream::evict() {
    if (session_->prepare_eviction()) {
        reset(exchange_->phase() < request_phase::running ? NGHTTP2_REFUSED_STREAM
                                                          : NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

void http2_stream::reset(std::uint32_t error) {
    checked(nghttp2_submit_rst_stream(session_->engine(), 0, id_, error));
    session_->mark_due();
}

void http2_stream::note_progress() noexcept {
    last_progress_ = session_->dispatch().client_clock().now();
}

ssize_t http2_stream::read_output(nghttp2_session*, std::int32_t, std::uint8_t* room, std::size_t size,
                                  std::uint32_t* flags, nghttp2_data_source* source, void*) noexcept {
    auto& self = *static_cast<http2_stream*>(source->ptr);
    const bool had_room = self.has_room();
    const std::size_t count = self.output_.view().copy(reinterpret_cast<char*>(room), size, self.sent_);
    self.sent_ += count;
    self.note_progress();
    if (self.unsent() == 0 &&
        self.output_phase_ == output_state::streaming) {  // The next piece may be far off.
        self.output_.release();
        self.sent_ = 0;
        self.output_share_.clear();
    }
    if (self.output_phase_ == output_state::complete) {
        *flags |= self.unsent() == 0 ? NGHTTP2_DATA_FLAG_EOF : NGHTTP2_DATA_FLAG_NONE;
    } else if (count == 0) {
        return NGHTTP2_ERR_DEFERRED;
    } else if (!had_room && self.has_room()) {
        self.session_->mark_due(self);
    }
    return static_cast<ssize_t>(count);
}

}  // namespace sluice::detail
