#include "http2/session.hpp"

#include <array>

namespace sluice::detail {

namespace {

/// Large enough not to matter, as each stream's own window does the flow control.
constexpr std::int32_t connection_window = 1 << 24;
constexpr std::size_t max_bytes_in_a_write = 262'144;
constexpr std::size_t min_full_frame = 16'384;
constexpr std::chrono::seconds reset_period{10};

std::size_t max_continuations(const limits& bounds) noexcept {
    return bounds.header_bytes / min_full_frame + 3;
}

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) noexcept {
    return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

struct http2_session::callbacks {
    template <class Action>
    static int guarded(void* session, Action action) noexcept {
        auto& self = *static_cast<http2_session*>(session);
        try {
            action(self);
            return 0;
        } catch (...) {
            self.failure_ = std::current_exception();
            return NGHTTP2_ERR_CALLBACK_FAILURE;
        }
    }

    static nghttp2_session_callbacks* make() {
        nghttp2_session_callbacks* all = nullptr;
        checked(nghttp2_session_callbacks_new(&all));
        nghttp2_session_callbacks_set_on_begin_frame_callback(all, on_begin_frame);
        nghttp2_session_callbacks_set_on_begin_headers_callback(all, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(all, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(all, on_received);
        nghttp2_session_callbacks_set_on_frame_send_callback(all, on_sent);
        nghttp2_session_callbacks_set_on_frame_not_send_callback(all, on_not_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(all, on_close);
        return all;
    }

    static int on_begin_frame(nghttp2_session*, const nghttp2_frame_hd* frame, void* session) noexcept {
        return guarded(session, [frame](http2_session& self) { self.begin_frame(*frame); });
    }

    static int on_begin_headers(nghttp2_session*, const nghttp2_frame* frame, void* session) noexcept {
        return guarded(session, [frame](http2_session& self) {
            if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
                self.begin_stream(frame->hd.stream_id);
            }
        });
    }

    static int on_header(nghttp2_session*, const nghttp2_frame*, const std::uint8_t* name,
                         std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                         std::uint8_t, void* session) noexcept {
        return guarded(session, [&](http2_session& self) {
            if (self.current_stream_) {
                self.block_.add(as_text(name, name_size), as_text(value, value_size));
            }
        });
    }

    static int on_data(nghttp2_session* engine, std::uint8_t, std::int32_t id, const std::uint8_t* bytes,
                       std::size_t size, void* session) noexcept {
        return guarded(session, [&](http2_session& self) {
            checked(nghttp2_session_consume_connection(engine, size));
            if (http2_stream* const stream = self.find(id)) {
                stream->on_data(as_text(bytes, size));
            }
        });
    }

    static int on_received(nghttp2_session*, const nghttp2_frame* frame, void* session) noexcept {
        return guarded(session, [frame](http2_session& self) { self.end_frame(*frame); });
    }

    static int on_sent(nghttp2_session*, const nghttp2_frame* frame, void* session) noexcept {
        return guarded(session, [frame](http2_session& self) {
            const std::uint8_t type = frame->hd.type;
            if (type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code != NGHTTP2_NO_ERROR) {
                self.count_reset();  // A client can provoke resets as well as send them.
            } else if ((type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
                       (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
                // nghttp2 reports a multi-frame header block as sent even if its stream was reset in between.
                if (http2_stream* const stream = self.find(frame->hd.stream_id)) {
                    stream->on_response_end();
                }
            }
        });
    }

    static int on_not_sent(nghttp2_session* engine, const nghttp2_frame* frame, int error, void*) noexcept {
        return error == NGHTTP2_ERR_FRAME_SIZE_ERROR
                   ? nghttp2_submit_rst_stream(engine, 0, frame->hd.stream_id, NGHTTP2_INTERNAL_ERROR)
                   : 0;
    }

    static int on_close(nghttp2_session*, std::int32_t id, std::uint32_t, void* session) noexcept {
        auto& self = *static_cast<http2_session*>(session);
        if (http2_stream* const stream = self.find(id)) {
            self.end_stream(*stream);
        }
        return 0;
    }
};

http2_shared::http2_shared(dispatcher& target)
    : dispatch_{&target}, callbacks_{http2_session::callbacks::make(), nghttp2_session_callbacks_del} {}

void http2_shared::run_due() {
    scheduled_ = false;
    list_of<http2_session, due_tag> now_due;
    now_due.swap(due_);
    while (!now_due.empty()) {
        http2_session& session = now_due.front();
        try {
            session.process_pending();
        } catch (...) {
            dispatch_->served().log.error("closing a connection: " +
                                          async::detail::describe(std::current_exception()));
            session.finished_ = true;
            session.wire_->close();
            session.unlink();
        }
    }
}

http2_session::http2_session(channel& wire, http2_shared& shared)
    : wire_{&wire},
      shared_{&shared},
      limits_{&dispatch().served().bounds},
      block_{*limits_},
      stall_check_{dispatch().context(), [this] { check_stalls(); }} {
    nghttp2_option* made_options = nullptr;
    checked(nghttp2_option_new(&made_options));
    const std::unique_ptr<nghttp2_option, void (*)(nghttp2_option*)> options{made_options,
                                                                             nghttp2_option_del};
    nghttp2_option_set_no_auto_window_update(options.get(), 1);
    nghttp2_option_set_no_closed_streams(options.get(), 1);
    // nghttp2's limits are looser than ours, so that ours trigger first, with an error code that says why.
    // They are still needed for the header blocks that nghttp2 skips without a callback.
    nghttp2_option_set_max_continuations(options.get(), 2 * max_continuations(*limits_));
    const std::uint64_t beyond_our_resets = 2 * std::uint64_t{limits_->http2_resets} + 1000;
    nghttp2_option_set_stream_reset_rate_limit(options.get(), beyond_our_resets, beyond_our_resets);
    nghttp2_session* made = nullptr;
    nghttp2_mem memory = shared.memory_.functions();
    checked(nghttp2_session_server_new3(&made, shared.callbacks_.get(), this, options.get(), &memory));
    engine_.reset(made);

    const std::array<nghttp2_settings_entry, 3> settings{
        {{NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
         {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limits_->http2_streams},
         {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<std::uint32_t>(limits_->header_bytes)}}};
    checked(nghttp2_submit_settings(made, 0, settings.data(), settings.size()));
    checked(nghttp2_session_set_local_window_size(made, 0, 0, connection_window));
    mark_due();
}

http2_session::~http2_session() {
    while (!streams_.empty()) {
        end_stream(streams_.front());
    }
}

void http2_session::on_input(std::string_view bytes) {
    if (finished_) {
        return;
    }
    const auto result =
        nghttp2_session_mem_recv(engine(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    rethrow_failure();
    if (result < 0) {  // Not HTTP/2 at all, or a flood. nghttp2 must not be called again.
        finished_ = true;
        wire_->close();
    }
    process_pending();  // Now, while the streams are still in the CPU's cache.
}

void http2_session::on_input_end() {
    input_ended_ = true;
    if (current_stream_) {
        terminate(NGHTTP2_PROTOCOL_ERROR);
        return;
    }
    for (http2_stream& stream : streams_) {
        stream.on_input_end();
    }
    mark_due();
}

void http2_session::on_drained() {
    awaiting_.reset();
    mark_due();
}

void http2_session::on_timeout() {
    terminate(NGHTTP2_NO_ERROR);
}

void http2_session::on_server_stop() {
    go_away();
    for (http2_stream& stream : streams_) {
        stream.on_server_stop();
    }
}

void http2_session::mark_due() noexcept {
    if (!is_linked() && !finished_) {
        shared_->due_.push_back(*this);
        if (!std::exchange(shared_->scheduled_, true)) {
            dispatch().context().get_scheduler().enqueue(shared_->job_);
        }
    }
}

void http2_session::mark_due(http2_stream& stream) noexcept {
    if (!stream.list_hook<due_tag>::is_linked()) {
        due_.push_back(stream);
    }
    mark_due();
}

void http2_session::go_away() {
    if (!std::exchange(going_away_, true)) {
        checked(nghttp2_submit_goaway(engine(), 0, nghttp2_session_get_last_proc_stream_id(engine()),
                                      NGHTTP2_NO_ERROR, nullptr, 0));
    }
    mark_due();
}

dispatcher& http2_session::dispatch() const noexcept {
    return *shared_->dispatch_;
}

std::vector<nghttp2_nv>& http2_session::scratch_fields() const noexcept {
    return shared_->fields_;
}

void http2_session::begin_frame(const nghttp2_frame_hd& frame) {
    if (frame.type != NGHTTP2_CONTINUATION) {
        continuations_ = 0;
        current_stream_ = nullptr;
    } else if (++continuations_ > max_continuations(*limits_)) {
        terminate(NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

void http2_session::begin_stream(std::int32_t id) {
    if (going_away_ || open_ + static_cast<std::size_t>(busy_token_.use_count()) > limits_->http2_streams) {
        checked(nghttp2_submit_rst_stream(engine(), 0, id, NGHTTP2_REFUSED_STREAM));
        return;
    }
    std::unique_ptr<http2_stream> stream = shared_->spare_streams_.take();
    stream->open(*this, id);
    current_stream_ = stream.release();
    streams_.push_back(*current_stream_);
    ++open_;
    nghttp2_session_set_stream_user_data(engine(), id, current_stream_);
    block_.start();
}

void http2_session::end_frame(const nghttp2_frame& frame) {
    const bool ends_request = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (frame.hd.type == NGHTTP2_RST_STREAM) {
        count_reset();
    } else if (current_stream_) {
        awaiting_.reset();
        std::exchange(current_stream_, nullptr)->on_head(block_, ends_request);
    } else if (ends_request && (frame.hd.type == NGHTTP2_DATA || frame.hd.type == NGHTTP2_HEADERS)) {
        if (http2_stream* const stream = find(frame.hd.stream_id)) {
            stream->on_request_end();
        }
    }
}

void http2_session::end_stream(http2_stream& stream) noexcept {
    if (current_stream_ == &stream) {
        current_stream_ = nullptr;
    }
    --open_;
    stream.close();
    shared_->spare_streams_.give(std::unique_ptr<http2_stream>{&stream});
}

void http2_session::count_reset() {
    if (const async::time_point now = dispatch().context().recent_now();
        now - resets_since_ >= reset_period) {
        resets_since_ = now;
        resets_ = 0;
    }
    if (++resets_ > limits_->http2_resets) {
        terminate(NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

void http2_session::terminate(std::uint32_t error) {
    going_away_ = true;
    checked(nghttp2_session_terminate_session(engine(), error));
    mark_due();
}

http2_stream* http2_session::find(std::int32_t id) const noexcept {
    return static_cast<http2_stream*>(nghttp2_session_get_stream_user_data(engine(), id));
}

void http2_session::rethrow_failure() const {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
}

void http2_session::process_pending() {
    if (finished_ || failure_) {
        due_.clear();
        unlink();
        return;
    }
    while (!due_.empty()) {
        http2_stream& stream = due_.front();
        due_.pop_front();
        stream.process_pending();
    }
    write();
    settle();
    unlink();
    if (!due_.empty()) {
        mark_due();
    }
}

void http2_session::write() {
    while (!wire_->blocked()) {
        const std::uint8_t* bytes = nullptr;
        const auto size = nghttp2_session_mem_send(engine(), &bytes);
        rethrow_failure();
        if (size <= 0) {
            checked(static_cast<int>(size));
            wire_->flush();
            return;
        }
        output_queue& output = wire_->output();
        output.tail().append(as_text(bytes, static_cast<std::size_t>(size)));
        if (output.size() >= max_bytes_in_a_write) {
            wire_->flush_later();
        }
    }
}

/// Tells the connection what to wait for.
void http2_session::settle() {
    const bool nothing_to_come = !nghttp2_session_want_read(engine()) || (input_ended_ && open_ == 0);
    if (nothing_to_come && !nghttp2_session_want_write(engine())) {
        finished_ = true;
        wire_->finish();
        return;
    }
    // Keep reading during a long response, but pause if the client lets outgoing frames pile up.
    wire_->set_reading(nghttp2_session_get_outbound_queue_size(engine()) <=
                       2 * std::size_t{limits_->http2_streams});
    // Only a request restarts these timeouts, so frames such as PING cannot keep a connection open for ever.
    const timeout_kind between_heads = open_ > 0 ? timeout_kind::nothing : timeout_kind::request;
    const timeout_kind what = current_stream_ ? timeout_kind::head : between_heads;
    if (std::exchange(awaiting_, what) != what) {
        wire_->set_timeout(what);
    }
    if (open_ > 0 && !std::exchange(checking_stalls_, true)) {
        stall_check_.expire_after(limits_->body_timeout);
    }
}

void http2_session::check_stalls() {
    checking_stalls_ = open_ > 0 && !finished_;
    if (!checking_stalls_) {
        return;
    }
    const async::time_point now = dispatch().context().refresh_now();
    async::time_point oldest = now;
    for (http2_stream& stream : streams_) {
        oldest = std::min(oldest, stream.check_stall(now - limits_->body_timeout).value_or(now));
    }
    stall_check_.expire_at(oldest + limits_->body_timeout);
}

}  // namespace sluice::detail
