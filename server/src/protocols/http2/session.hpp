#pragma once

#include <exception>

#include "protocols/http2/engine_memory.hpp"
#include "protocols/http2/nghttp2_text.hpp"
#include "protocols/http2/stream.hpp"
#include "transport/channel.hpp"

namespace sluice::detail {

/// Throws if nghttp2 has run out of memory. Other errors only mean that the stream is already closed.
inline void checked(int result) {
    if (nghttp2_is_fatal(result)) {
        throw std::runtime_error{nghttp2_strerror(result)};
    }
}

class http2_shared;

/// HTTP/2 on one connection. It wraps nghttp2, and enforces the limits that nghttp2 leaves to a server.
class http2_session final : public protocol, private due_list::entry {
public:
    http2_session(channel& wire, http2_shared& shared);
    ~http2_session() override;

    void on_input(std::string_view bytes) override;
    void on_input_end() override;
    void on_drained() override;
    void on_timeout() override;
    void on_server_stop() override;
    void on_grace_end() override;

    /// Has `run_due` called later in this turn of the loop, so that the turn's responses go out in one write.
    void mark_due() noexcept;
    void mark_due(http2_stream& stream) noexcept;
    /// Tells the client to open no more streams. Those that are on their way are still served, and the
    /// connection closes once all have ended.
    void go_away();
    /// For a stream that is evicted. False if no reset could be sent now, so the connection has ended
    /// instead.
    [[nodiscard]] bool prepare_eviction();

    [[nodiscard]] nghttp2_session* engine() const noexcept { return engine_.get(); }
    [[nodiscard]] dispatcher& dispatch() const noexcept;
    [[nodiscard]] const peer_info& peer() const noexcept { return wire_->peer; }
    [[nodiscard]] std::vector<nghttp2_nv>& scratch_fields() const noexcept;
    /// A closed stream holds a copy until its work has ended, so it still counts towards the stream limit.
    [[nodiscard]] const std::shared_ptr<const void>& busy_token() const noexcept { return busy_token_; }

private:
    friend http2_shared;
    struct callbacks;
    /// The graceful shutdown of RFC 9113, section 6.8.
    enum class shutdown_state : std::uint8_t {
        none,
        announced,  ///< The first GOAWAY is out. A PING behind it shows when the client has seen it.
        closing,    ///< New streams are refused.
    };

    void begin_frame(const nghttp2_frame_hd& frame);
    void begin_stream(std::int32_t id);
    void end_frame(const nghttp2_frame& frame);
    void end_stream(http2_stream& stream) noexcept;
    void on_goaway_sent(const nghttp2_goaway& frame);
    void send_last_goaway(std::uint32_t error = NGHTTP2_NO_ERROR);
    void count_reset();
    void terminate(std::uint32_t error, close_cause cause, std::string_view reason);
    [[nodiscard]] http2_stream* find(std::int32_t id) const noexcept;
    void rethrow_failure() const;
    void run_due() override;
    void close_on_failure() noexcept override;
    void write();
    void settle();
    void count_own_memory() noexcept;
    [[nodiscard]] bool has_memory_for_stream() noexcept;
    void check_stalls();
    void trim_if_idle();

    channel* wire_;
    http2_shared* shared_;
    const limits* limits_;
    engine_memory engine_memory_;
    byte_reservation own_share_;
    std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> engine_{nullptr, nghttp2_session_del};
    /// Thrown in a callback, and rethrown once nghttp2 has returned.
    std::exception_ptr failure_;
    list_of<http2_stream, open_tag> streams_;  // Owned.
    list_of<http2_stream, due_tag> due_;
    std::size_t open_ = 0;
    std::shared_ptr<const void> busy_token_ = std::make_shared<char>();
    header_block block_;
    http2_stream* current_stream_ = nullptr;  // The stream whose headers `block_` is collecting.

    std::size_t continuations_ = 0;
    std::uint32_t resets_ = 0;
    async::time_point resets_since_;
    std::optional<timeout_kind> awaiting_;
    async::timer stall_check_;
    bool input_ended_ = false;
    bool server_is_stopping_ = false;
    shutdown_state shutdown_ = shutdown_state::none;
    bool finished_ = false;
    bool was_active_ = false;  // Since `trim_timer_` was set.
    bool is_trimmed_ = true;
    std::uint8_t trim_doublings_ = 0;
    async::timer ping_timeout_;
    async::timer trim_timer_;
    const void* frame_buffer_ = nullptr;  // Where nghttp2 makes the frames that it sends.
};

/// What the HTTP/2 sessions of one thread share.
class http2_shared {
public:
    http2_shared(dispatcher& target, due_list& due);

private:
    friend http2_session;

    dispatcher* dispatch_;
    due_list* due_;
    std::unique_ptr<nghttp2_session_callbacks, void (*)(nghttp2_session_callbacks*)> callbacks_;
    object_pool<http2_stream> spare_streams_;
    block_cache memory_{std::size_t{2} << 20U};  // nghttp2 allocates several small blocks for each stream.
    std::vector<nghttp2_nv> fields_;
};

}  // namespace sluice::detail
