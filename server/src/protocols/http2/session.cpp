#include "protocols/http2/session.hpp"

#include <array>

#include <fmt/format.h>

#include "plumbing/network_wait.hpp"

namespace sluice::detail {

namespace {

using namespace std::chrono_literals;

/// Large enough not to matter, as each stream's own window does the flow control.
constexpr std::int32_t connection_window = 1 << 24;
constexpr std::size_t max_bytes_in_a_turn = 262'144;
/// Half of HPACK's usual table. In time it fills up with past dates, which an idle connection keeps.
constexpr std::size_t response_table_bytes = 2048;
constexpr std::size_t min_full_frame = 16'384;
constexpr std::chrono::seconds reset_period{10};
/// A stream that its client resets sooner than this cannot have timed out.
constexpr std::chrono::milliseconds shortest_timeout{5};
constexpr std::chrono::seconds longest_round_trip{2};
constexpr std::chrono::seconds stall_check_interval{1};
constexpr std::chrono::milliseconds shortest_trim_delay{40};

std::size_t max_continuations(const limits& bounds) noexcept {
    return bounds.header_bytes / min_full_frame + 3;
}

}  // namespace

http2_session::http2_session(channel& wire, http2_shared& shared)
    : wire_{&wire},
      shared_{&shared},
      limits_{&dispatch().served().bounds},
      engine_memory_{shared.memory_},
      block_{*limits_},
      stall_check_{dispatch().context(), [this] { check_stalls(); }},
      ping_timeout_{dispatch().context(), [this] { send_last_goaway(); }},
      trim_timer_{dispatch().context(), [this] { trim_if_idle(); }} {
    wire.keep_socket_queue_short();
    nghttp2_option* made_options = nullptr;
    checked(nghttp2_option_new(&made_options));
    const std::unique_ptr<nghttp2_option, void (*)(nghttp2_option*)> options{made_options,
                                                                             nghttp2_option_del};
    nghttp2_option_set_no_auto_window_update(options.get(), 1);
    nghttp2_option_set_no_closed_streams(options.get(), 1);
    nghttp2_option_set_max_deflate_dynamic_table_size(options.get(), response_table_bytes);
    // nghttp2's limits are looser than ours, so that ours trigger first, with an error code that says why.
    // They are still needed for the header blocks that nghttp2 skips without a callback.
    nghttp2_option_set_max_continuations(options.get(), 2 * max_continuations(*limits_));
    const std::uint64_t beyond_our_resets = 2 * std::uint64_t{limits_->http2_resets} +
                                            std::uint64_t{limits_->http2_streams} * (1s / shortest_timeout);
    nghttp2_option_set_stream_reset_rate_limit(options.get(), beyond_our_resets, beyond_our_resets);
    nghttp2_session* made = nullptr;
    nghttp2_mem memory = engine_memory_.functions();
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
        wire_->log_close(close_cause::bad_input,
                         fmt::format("HTTP/2 has failed: {}", nghttp2_strerror(static_cast<int>(result))));
        finished_ = true;
        wire_->close();
    }
    run_due();  // Now, while the streams are still in the CPU's cache.
}

void http2_session::on_input_end() {
    input_ended_ = true;
    if (current_stream_) {
        terminate(NGHTTP2_PROTOCOL_ERROR, close_cause::bad_input,
                  "the connection ended in the middle of the request");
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
    current_stream_ ? terminate(NGHTTP2_NO_ERROR, close_cause::bad_input,
                                "the header fields came too slowly (limits.header_timeout_ms)")
                    : terminate(NGHTTP2_NO_ERROR, close_cause::idle, idle_close_reason);
}

void http2_session::on_server_stop() {
    server_is_stopping_ = true;
    go_away();
    for (http2_stream& stream : streams_) {
        stream.on_server_stop();
    }
}

void http2_session::on_grace_end() {
    send_last_goaway();
    for (http2_stream& stream : streams_) {
        stream.on_grace_end();
    }
}

void http2_session::mark_due() noexcept {
    if (!finished_) {
        shared_->due_->add(*this);
    }
}

void http2_session::mark_due(http2_stream& stream) noexcept {
    if (!stream.list_hook<due_tag>::is_linked()) {
        due_.push_back(stream);
    }
    mark_due();
}

void http2_session::go_away() {
    if (shutdown_ == shutdown_state::none && !finished_) {
        shutdown_ = shutdown_state::announced;
        checked(nghttp2_submit_shutdown_notice(engine()));
        ping_timeout_.expire_after(network_wait(dispatch().context(), longest_round_trip));
    }
    mark_due();
}

void http2_session::on_goaway_sent(const nghttp2_goaway& frame) {
    if (shutdown_ == shutdown_state::announced && frame.error_code == NGHTTP2_NO_ERROR) {
        checked(nghttp2_submit_ping(engine(), 0, nullptr));  // Only now, or it would overtake the GOAWAY.
    } else if (std::exchange(shutdown_, shutdown_state::closing) != shutdown_state::closing) {
        // nghttp2 has found a fault by itself.
        wire_->log_close(close_cause::bad_input,
                         fmt::format("HTTP/2 has failed with {} {}", nghttp2_http2_strerror(frame.error_code),
                                     as_text(frame.opaque_data, frame.opaque_data_len)));
    }
}

void http2_session::send_last_goaway(std::uint32_t error) {
    ping_timeout_.cancel();
    if (std::exchange(shutdown_, shutdown_state::closing) != shutdown_state::closing && !finished_) {
        checked(nghttp2_submit_goaway(engine(), 0, nghttp2_session_get_last_proc_stream_id(engine()), error,
                                      nullptr, 0));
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
        terminate(NGHTTP2_ENHANCE_YOUR_CALM, close_cause::bad_input,
                  "a header block has too many CONTINUATION frames");
    }
}

void http2_session::count_own_memory() noexcept {
    constexpr std::size_t step = 4096;  // So that the count seldom changes.
    const std::size_t bytes = sizeof(*this) + engine_memory_.bytes() + block_.bytes_held() +
                              open_ * (sizeof(http2_stream) + exchange::usual_bytes());
    own_share_.resize((bytes / step + 1) * step, memory_use::connections, wire_->memory());
}

/// One read can open all the streams, so they are counted as they come. A connection may always have one.
bool http2_session::has_memory_for_stream() noexcept {
    memory_account& account = wire_->memory();
    if (open_ == 0 || (open_ % 16 != 0 && !account.budget().is_tight())) {
        return true;
    }
    count_own_memory();
    return !account.budget().is_tight() ||
           account.shortage_for(memory_use::connections, 2 * negligible_bytes) == memory_shortage::none;
}

bool http2_session::prepare_eviction() {
    wire_->log_close(close_cause::memory, memory_close_reason);
    if (finished_ || wire_->blocked()) {
        finished_ = true;
        wire_->abort();
    }
    return !finished_;
}

void http2_session::begin_stream(std::int32_t id) {
    if (shutdown_ == shutdown_state::closing ||
        open_ + static_cast<std::size_t>(busy_token_.use_count()) > limits_->http2_streams ||
        !has_memory_for_stream()) {
        checked(nghttp2_submit_rst_stream(engine(), 0, id, NGHTTP2_REFUSED_STREAM));
        return;
    }
    std::unique_ptr<http2_stream> stream = shared_->spare_streams_.take();
    stream->open(*this, id);
    if (server_is_stopping_) {
        stream->on_server_stop();
    }
    current_stream_ = stream.release();
    streams_.push_back(*current_stream_);
    ++open_;
    nghttp2_session_set_stream_user_data(engine(), id, current_stream_);
    block_.start();
}

void http2_session::end_frame(const nghttp2_frame& frame) {
    const bool ends_request = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (frame.hd.type == NGHTTP2_RST_STREAM) {
        if (const http2_stream* const stream = find(frame.hd.stream_id);
            stream && dispatch().context().recent_now() - stream->opened_at() < shortest_timeout) {
            count_reset();
        }
    } else if (frame.hd.type == NGHTTP2_PING) {
        if (shutdown_ == shutdown_state::announced && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) {
            send_last_goaway();
        }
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
    if (++resets_ > limits_->http2_resets && shutdown_ != shutdown_state::closing) {
        wire_->log_close(
            close_cause::bad_input,
            "the client resets too many streams as soon as it has opened them (limits.http2_resets)");
        // After an error code, some clients drop the streams that could still finish.
        send_last_goaway(open_ > 1 ? NGHTTP2_NO_ERROR : NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

void http2_session::terminate(std::uint32_t error, close_cause cause, std::string_view reason) {
    wire_->log_close(cause, reason);
    shutdown_ = shutdown_state::closing;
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

void http2_session::run_due() {
    if (finished_ || failure_) {
        due_.clear();
        withdraw();
        return;
    }
    while (!due_.empty()) {
        http2_stream& stream = due_.front();
        due_.pop_front();
        stream.process_pending();
    }
    write();
    settle();
    withdraw();
    if (!due_.empty()) {
        mark_due();
    }
}

void http2_session::close_on_failure() noexcept {
    finished_ = true;
    wire_->close();
}

void http2_session::write() {
    for (std::size_t written = 0; !wire_->blocked();) {
        const std::uint8_t* bytes = nullptr;
        const auto size = nghttp2_session_mem_send(engine(), &bytes);
        rethrow_failure();
        if (size <= 0) {
            checked(static_cast<int>(size));
            wire_->flush();
            return;
        }
        frame_buffer_ = frame_buffer_ ? frame_buffer_ : bytes;
        output_queue& output = wire_->output();
        output.tail().append(as_text(bytes, static_cast<std::size_t>(size)));
        written += static_cast<std::size_t>(size);
        if (output.size() >= output_queue::large) {  // While it is still in the CPU's cache.
            written >= max_bytes_in_a_turn ? wire_->flush_later() : static_cast<void>(wire_->flush_now());
        }
    }
}

/// Tells the connection what to wait for.
void http2_session::settle() {
    count_own_memory();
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
    if (open_ > 0 && !stall_check_.is_waiting()) {
        stall_check_.expire_after(std::min<async::duration>(limits_->body_timeout, stall_check_interval));
    }
    was_active_ = true;
    if (is_trimmed_) {
        trim_if_idle();
    }
}

/// Most of what an idle session holds is pages that it has no use for. Getting them back costs page faults,
/// so a session that has been busy, or has been woken often, waits longer.
void http2_session::trim_if_idle() {
    constexpr std::uint8_t max_doublings = 8;
    is_trimmed_ = !std::exchange(was_active_, false);
    if (!is_trimmed_) {
        trim_timer_.expire_after(shortest_trim_delay * (1 << trim_doublings_));
        trim_doublings_ = std::min<std::uint8_t>(trim_doublings_ + 1, max_doublings);
    } else if (!finished_ && !nghttp2_session_want_write(engine())) {
        engine_memory_.release_pages(frame_buffer_);
    }
}

void http2_session::check_stalls() {
    if (open_ == 0 || finished_) {
        return;
    }
    const async::time_point now = dispatch().client_clock().now();
    async::time_point next = now + std::min<async::duration>(limits_->body_timeout, stall_check_interval);
    for (http2_stream& stream : streams_) {
        next = std::min(next, stream.check_stall(now).value_or(next));
    }
    stall_check_.expire_at(dispatch().client_clock().to_loop_time(next));
}

}  // namespace sluice::detail
