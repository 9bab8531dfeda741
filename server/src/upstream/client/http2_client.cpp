#include "upstream/client/client_session.hpp"

#ifdef SLUICE_WITH_NGHTTP2

#include <charconv>
#include <vector>

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>

#include <sluice/text/detail/syntax.hpp>

#include "http/field_lists.hpp"
#include "http/response_access.hpp"
#include "protocols/http2/nghttp2_text.hpp"

namespace sluice::detail {

namespace {

class http2_client final : public client_session {
public:
    http2_client(session_wire& wire, const request_origin& origin) : wire_{&wire}, origin_{&origin} {
        open_session();
        // Each stream has its own window, so one that is not read holds up no other.
        constexpr std::array settings{
            nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
            nghttp2_settings_entry{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1U << 20U}};
        require(nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
        require(nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, 0, 1 << 30));
        wire.write_soon();
    }

    [[nodiscard]] bool has_room() const noexcept override {
        return has_settings_ && !is_spent() &&
               stream_count_ <
                   nghttp2_session_get_remote_settings(session(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    }
    [[nodiscard]] bool is_spent() const noexcept override {
        return has_misbehaved_ || nghttp2_session_check_request_allowed(session()) == 0;
    }
    [[nodiscard]] bool is_multiplexed() const noexcept override { return true; }

    void send(client_exchange& exchange) override {
        const client_request& request = *exchange.state.request;
        exchanges_.push_back(exchange);
        ++stream_count_;
        pairs_ = {name_and_value(":authority", origin_->authority), name_and_value(":method", request.method),
                  name_and_value(":scheme", origin_->is_secure ? "https" : "http"),
                  name_and_value(":path", request.target)};
        for (const auto& [name, value] : request.fields) {
            if (equals_ignoring_case(name, "Host")) {
                pairs_.front() = name_and_value(":authority", value);
            } else if (!is_connection_specific(name)) {
                pairs_.push_back(name_and_value(name, value));
            }
        }
        const fmt::format_int length{request.body.size()};
        if (has_content_length(request)) {
            pairs_.push_back(name_and_value("content-length", {length.data(), length.size()}));
        }
        const nghttp2_data_provider body{.source = {}, .read_callback = read_body};
        const bool has_body = request.streams_body || !request.body.empty();
        exchange.state.stream = require(nghttp2_submit_request(
            session(), nullptr, pairs_.data(), pairs_.size(), has_body ? &body : nullptr, &exchange));
        wire_->write_soon();
    }

    void cancel(client_exchange& exchange) noexcept override {
        forget(exchange);
        reset(exchange.state.stream);
    }

    void resume(client_exchange& exchange) override {
        acknowledge(exchange);
        nghttp2_session_resume_data(session(), exchange.state.stream);
        wire_->write_soon();
    }

    void write() override {
        constexpr std::size_t enough = 131'072;
        for (ssize_t size = 1; size > 0 && !wire_->is_blocked();) {
            byte_buffer& output = wire_->output();
            while (size > 0 && output.size() < enough) {
                const std::uint8_t* bytes = nullptr;
                size = require(nghttp2_session_mem_send(session(), &bytes));
                output.append(as_text(bytes, static_cast<std::size_t>(size)));
            }
            wire_->flush();
        }
        if (fault_) {
            throw upstream_error{
                upstream_failure::invalid,
                has_settings_ ? "it has broken the rules of HTTP/2: " + *fault_ : "it does not speak HTTP/2"};
        }
    }

    void on_input(std::string_view bytes) override {
        require(nghttp2_session_mem_recv(session(), reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                         bytes.size()));
        if (nghttp2_session_want_write(session()) != 0) {
            write();
        }
    }

    void on_lost(const upstream_error& error) noexcept override {
        while (!exchanges_.empty()) {
            client_exchange& next = exchanges_.front();
            const exchange_end silence = wire_->bytes_sent() > next.state.sent_before
                                             ? exchange_end::unanswered
                                             : exchange_end::unprocessed;
            end(next, next.state.head_bytes > 0 ? exchange_end::failed : silence, &error);
        }
    }

private:
    [[nodiscard]] nghttp2_session* session() const noexcept { return session_.get(); }

    template <class Result>
    static Result require(Result result) {
        if (result < 0) {
            throw upstream_error{
                upstream_failure::invalid,
                fmt::format("HTTP/2 has failed: {}", nghttp2_strerror(static_cast<int>(result)))};
        }
        return result;
    }

    /// Makes a callback of a member. No exception may pass through nghttp2.
    template <auto Member, class... Arguments>
    static int call(nghttp2_session*, Arguments... arguments, void* self) noexcept {
        try {
            (static_cast<http2_client*>(self)->*Member)(arguments...);
            return 0;
        } catch (const std::exception&) {
            return NGHTTP2_ERR_CALLBACK_FAILURE;
        }
    }

    void open_session() {
        using frame = const nghttp2_frame*;
        using bytes = const std::uint8_t*;
        using std::size_t, std::uint8_t;
        nghttp2_session_callbacks* on = nullptr;
        nghttp2_option* option = nullptr;
        nghttp2_session* made = nullptr;
        if (nghttp2_session_callbacks_new(&on) == 0 && nghttp2_option_new(&option) == 0) {
            nghttp2_session_callbacks_set_on_begin_headers_callback(on, call<&http2_client::on_block, frame>);
            nghttp2_session_callbacks_set_on_header_callback(
                on, call<&http2_client::on_field, frame, bytes, size_t, bytes, size_t, uint8_t>);
            nghttp2_session_callbacks_set_on_invalid_header_callback(
                on, call<&http2_client::on_odd_field, frame, bytes, size_t, bytes, size_t, uint8_t>);
            nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
                on, call<&http2_client::on_data, uint8_t, std::int32_t, bytes, size_t>);
            nghttp2_session_callbacks_set_on_frame_recv_callback(on, call<&http2_client::on_frame, frame>);
            nghttp2_session_callbacks_set_on_frame_send_callback(on,
                                                                 call<&http2_client::on_frame_sent, frame>);
            nghttp2_session_callbacks_set_on_stream_close_callback(
                on, call<&http2_client::on_stream_close, std::int32_t, std::uint32_t>);
            nghttp2_option_set_no_auto_window_update(option, 1);
            nghttp2_session_client_new2(&made, on, this, option);
        }
        nghttp2_option_del(option);
        nghttp2_session_callbacks_del(on);
        session_.reset(made ? made : throw std::bad_alloc{});
    }

    /// Null if it has been released.
    [[nodiscard]] client_exchange* exchange_of(std::int32_t stream) const noexcept {
        return static_cast<client_exchange*>(nghttp2_session_get_stream_user_data(session(), stream));
    }

    static ssize_t read_body(nghttp2_session*, std::int32_t stream, std::uint8_t* room, std::size_t size,
                             std::uint32_t* flags, nghttp2_data_source*, void* self) noexcept {
        client_exchange* const exchange = static_cast<http2_client*>(self)->exchange_of(stream);
        if (!exchange) {
            return NGHTTP2_ERR_DEFERRED;
        }
        client_exchange::progress& state = exchange->state;
        if (state.unsent.empty() && !state.has_all_pieces) {
            ask_for_piece(*exchange);
            return NGHTTP2_ERR_DEFERRED;
        }
        size = state.unsent.copy(reinterpret_cast<char*>(room), size);
        state.unsent.remove_prefix(size);
        *flags |=
            state.unsent.empty() && state.has_all_pieces ? NGHTTP2_DATA_FLAG_EOF : NGHTTP2_DATA_FLAG_NONE;
        return static_cast<ssize_t>(size);
    }

    void on_block(const nghttp2_frame*) noexcept {
        head_.status = 0;
        lines_.clear();
        head_.length.reset();
    }

    void on_field(const nghttp2_frame* frame, const std::uint8_t* name_bytes, std::size_t name_size,
                  const std::uint8_t* value_bytes, std::size_t value_size, std::uint8_t) {
        client_exchange* const exchange = exchange_of(frame->hd.stream_id);
        if (!exchange) {
            return;
        }
        const std::string_view name = as_text(name_bytes, name_size);
        const std::string_view value = trim(as_text(value_bytes, value_size));
        exchange->state.head_bytes += name_size + value_size + 4;
        if (exchange->state.head_bytes > max_answer_head_bytes) {
            reject(*exchange, "the answer's head has more than 64 KiB");
        } else if (name == ":status") {
            std::from_chars(value.data(), value.data() + value.size(), head_.status);
        } else {
            lines_.append(name).append(": ").append(value) += "\r\n";
            if (name == "content-length") {
                std::from_chars(value.data(), value.data() + value.size(), head_.length.emplace());
            }
        }
    }

    /// Blanks around a value are common, and harmless. Any other such field is left out.
    void on_odd_field(const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
                      const std::uint8_t* value, std::size_t value_size, std::uint8_t flags) {
        if (is_token(as_text(name, name_size)) && is_field_value(as_text(value, value_size))) {
            on_field(frame, name, name_size, value, value_size, flags);
        }
    }

    void on_data(std::uint8_t, std::int32_t stream, const std::uint8_t* bytes, std::size_t size) {
        nghttp2_session_consume_connection(session(), size);
        if (client_exchange* const exchange = exchange_of(stream)) {
            exchange->state.unacknowledged += size;
            exchange->on_body(as_text(bytes, size)) ? acknowledge(*exchange) : abandon(*exchange);
        }
    }

    void on_frame(const nghttp2_frame* frame) {
        const std::uint8_t type = frame->hd.type;
        has_settings_ = has_settings_ || type == NGHTTP2_SETTINGS;
        has_served_others_ =
            has_served_others_ || (type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id > 0);
        client_exchange* const exchange =
            type == NGHTTP2_HEADERS || type == NGHTTP2_DATA ? exchange_of(frame->hd.stream_id) : nullptr;
        if (!exchange) {
            return;
        }
        if (type == NGHTTP2_HEADERS && exchange->state.status == 0 && head_.status / 100 != 1) {
            if (head_.status < 200 || head_.status > 599) {
                reject(*exchange, fmt::format("the answer has the status {}", head_.status));
                return;
            }
            exchange->state.status = head_.status;
            head_.fields.clear();
            for (std::string_view rest = lines_; const std::optional<field> each = next_field(rest);) {
                head_.fields.push_back(*each);
            }
            if (!exchange->on_head(head_)) {
                abandon(*exchange);
                return;
            }
        }
        if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
            if (nghttp2_session_get_stream_local_close(session(), frame->hd.stream_id) == 0) {
                reset(frame->hd.stream_id);  // It has answered before it has read the body.
            }
            end(*exchange, exchange_end::answered);
        }
    }

    /// This is how nghttp2 says that the server has made a mistake.
    void on_frame_sent(const nghttp2_frame* frame) {
        if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
            fault_ = nghttp2_http2_strerror(frame->goaway.error_code);
        } else if (client_exchange* const exchange =
                       frame->hd.type == NGHTTP2_RST_STREAM ? exchange_of(frame->hd.stream_id) : nullptr) {
            reject(*exchange, "the answer is malformed");
        }
    }

    void on_stream_close(std::int32_t stream, std::uint32_t code) {
        client_exchange* const exchange = exchange_of(stream);
        if (!exchange) {
            return;
        }
        if (code == NGHTTP2_REFUSED_STREAM && exchange->state.head_bytes == 0) {
            const upstream_error error{upstream_failure::unreachable, "it has refused the stream"};
            end(*exchange, has_served_others_ ? exchange_end::refused_by_goaway : exchange_end::unprocessed,
                &error);
        } else {
            const upstream_error error{upstream_failure::broken, fmt::format("it has reset the stream ({})",
                                                                             nghttp2_http2_strerror(code))};
            end(*exchange, exchange_end::failed, &error);
        }
    }

    void acknowledge(client_exchange& exchange) const noexcept {
        if (!exchange.is_full()) {
            nghttp2_session_consume_stream(session(), exchange.state.stream,
                                           std::exchange(exchange.state.unacknowledged, 0));
        }
    }

    void reset(std::int32_t stream) const noexcept {
        nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
        wire_->write_soon();
    }

    void abandon(client_exchange& exchange) noexcept {
        has_misbehaved_ = true;
        reset(exchange.state.stream);
        end(exchange, exchange_end::abandoned);
    }

    void reject(client_exchange& exchange, const std::string& why) {
        const upstream_error error{upstream_failure::invalid, why};
        has_misbehaved_ = true;
        reset(exchange.state.stream);
        end(exchange, exchange_end::failed, &error);
    }

    void forget(client_exchange& exchange) noexcept {
        nghttp2_session_set_stream_user_data(session(), exchange.state.stream, nullptr);
        exchange.unlink();
        --stream_count_;
    }

    void end(client_exchange& exchange, exchange_end how, const upstream_error* error = nullptr) noexcept {
        forget(exchange);
        wire_->release(exchange, how, error);
    }

    session_wire* wire_;
    const request_origin* origin_;
    std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr, nghttp2_session_del};
    exchange_list exchanges_;
    std::size_t stream_count_ = 0;
    std::vector<nghttp2_nv> pairs_;
    // The fields of two streams never mix.
    answer_head head_;
    std::string lines_;
    std::optional<std::string> fault_;
    bool has_settings_ = false;
    bool has_served_others_ = false;  // By what its GOAWAY says.
    bool has_misbehaved_ = false;
};

}  // namespace

std::unique_ptr<client_session> make_http2_client(session_wire& wire, const request_origin& origin) {
    return std::make_unique<http2_client>(wire, origin);
}

bool client_has_http2() noexcept {
    return true;
}

}  // namespace sluice::detail

#else

namespace sluice::detail {

std::unique_ptr<client_session> make_http2_client(session_wire&, const request_origin&) {
    return nullptr;
}

bool client_has_http2() noexcept {
    return false;
}

}  // namespace sluice::detail

#endif
