#pragma once

#include "dispatch/exchange.hpp"
#include "protocols/http1/request_parser.hpp"
#include "protocols/http1/session.hpp"

namespace sluice::detail {

/// The requests of a busy HTTP/1 connection, taken one at a time, which keeps their answers in order.
/// What arrives behind an unanswered request waits unparsed, and only so much of it.
class http1_codec final : private response_encoder, private body_sink, public http1_state {
public:
    explicit http1_codec(dispatcher& target) noexcept : dispatch_{&target}, parser_{target.served().bounds} {}

    void attach(http1_session& session) noexcept;
    void clear() noexcept {}  // It goes back to its pool only when it holds nothing.

    // Each of these may hand the http1_codec back to its pool as the last thing that it does.
    void on_input(std::string_view bytes);
    void on_input_end();
    void on_timeout();
    void on_server_stop();
    void on_grace_end();
    void on_drained();
    void proceed();

private:
    enum class phase : std::uint8_t {
        between,
        head,
        body_unasked,
        body,
        body_paused,
        answer,        // The request has been read, as far as it ever will be.
        body_skipped,  // It was answered early, and the next request is behind its body.
        switched,      // After a 101, the bytes in both directions are the exchange's tunnel's.
    };

    void want_body() override;
    void send(response&& answer) override;
    void pause_body() override;
    void send_piece(std::string&& piece) override;
    [[nodiscard]] bool sends_files() const noexcept override { return wire_->sends_files(); }
    void send_file(const file_span& span) override;
    [[nodiscard]] bool has_room() const noexcept override { return !wire_->blocked(); }
    void probe_client() override;
    void end_stream(bool complete) override;
    void evict() override;
    void wake_tunnel() override { proceed(); }
    void log_close(close_cause cause, std::string_view reason) override { wire_->log_close(cause, reason); }
    void on_body(std::string_view piece) override;

    [[gnu::cold, gnu::noinline]] void switch_protocols(const response& answer);
    void keep_unread(std::string_view bytes);
    void advance(std::string_view& input);
    bool step(std::string_view& input);
    bool begin_request(std::string_view& input);
    void read_head(std::string_view& input);
    void read_body(std::string_view& input);
    [[gnu::cold, gnu::noinline]] void fail(const problem& why);
    [[nodiscard]] bool can_skip_body() const noexcept;
    void settle();
    void count_own_memory() noexcept;
    [[nodiscard]] timeout_kind awaiting() const noexcept;

    dispatcher* dispatch_;
    http1_session* session_ = nullptr;
    channel* wire_ = nullptr;
    request_parser parser_;
    exchange_handle exchange_;
    byte_buffer unread_;
    byte_reservation held_;
    byte_reservation own_share_;
    std::uint64_t body_left_ = 0;     // Unless it is chunked.
    std::uint8_t leading_zeros_ = 0;  // Those of the next chunk's size that have been written.
    phase phase_ = phase::between;
    bool advancing_ = false;
    bool answered_ = false;
    bool streaming_ = false;  // The answer's head has been written, and its body has not ended.
    bool chunking_ = false;
    bool ends_by_closing_ = false;  // The answer has neither a length nor chunks.
    bool client_is_done_ = false;
    bool last_request_ = false;
    bool input_ended_ = false;
    bool head_is_timed_ = false;
};

}  // namespace sluice::detail
