#pragma once

#include <memory>

#include <boost/intrusive/list.hpp>

#include <sluice/io/detail/byte_buffer.hpp>
#include <sluice/server/detail/http_client.hpp>

namespace sluice::detail {

inline constexpr std::size_t max_answer_head_bytes = 65'536;

using exchange_list = boost::intrusive::list<client_exchange, boost::intrusive::base_hook<exchange_hook>,
                                             boost::intrusive::constant_time_size<false>>;

/// How an exchange leaves its connection.
enum class exchange_end : std::uint8_t {
    answered,
    abandoned,  ///< One of its callbacks has given false.
    failed,
    unanswered,         ///< It was lost before any of its answer came. The server may have acted.
    unprocessed,        ///< There is proof that the server has not acted.
    refused_by_goaway,  ///< The same, by a server that retires the connection after serving others on it.
};

/// A connection as its session sees it. No member calls back into the session.
class session_wire {
public:
    [[nodiscard]] virtual byte_buffer& output() = 0;
    /// Has the output sent by the end of this turn of the loop.
    virtual void flush() = 0;
    /// If so, no more should be written until `client_session::write`.
    [[nodiscard]] virtual bool is_blocked() const noexcept = 0;
    /// Has `client_session::write` called after the jobs that are queued, so that their output shares a
    /// packet.
    virtual void write_soon() noexcept = 0;
    virtual void set_reading(bool reading) = 0;
    /// Grows whenever the socket takes bytes.
    [[nodiscard]] virtual std::uint64_t bytes_sent() const noexcept = 0;

    /// The session no longer refers to the exchange. `error` is null if it was answered or abandoned.
    virtual void release(client_exchange& exchange, exchange_end how,
                         const upstream_error* error) noexcept = 0;

protected:
    ~session_wire() = default;
};

/// The protocol of one connection to a server. It does no I/O itself. If a member throws, the connection is
/// lost.
class client_session {
public:
    virtual ~client_session() = default;

    /// Whether it can take another exchange now.
    [[nodiscard]] virtual bool has_room() const noexcept = 0;
    /// Whether it never will again.
    [[nodiscard]] virtual bool is_spent() const noexcept = 0;
    [[nodiscard]] virtual bool is_multiplexed() const noexcept = 0;
    /// How long the server has said that it keeps an idle connection.
    [[nodiscard]] virtual std::optional<async::duration> keep_alive() const noexcept { return std::nullopt; }

    virtual void send(client_exchange& exchange) = 0;
    /// Forgets the exchange, without releasing it.
    virtual void cancel(client_exchange& exchange) noexcept = 0;
    /// The exchange has more of its request, or room for more of its answer.
    virtual void resume(client_exchange& exchange) = 0;

    virtual void write() = 0;
    /// Where the next input can be received, if that is known to be the body of one answer.
    [[nodiscard]] virtual std::span<char> room_for_input() { return {}; }
    virtual void on_input(std::string_view bytes) = 0;
    /// The server has closed the connection in good order. `on_lost` follows.
    virtual void on_input_end() {}
    /// Releases every exchange. Nothing more will be sent.
    virtual void on_lost(const upstream_error& error) noexcept = 0;
};

/// What each request of a connection says about where it goes.
struct request_origin {
    bool is_secure = false;
    std::string authority{};
    /// Set for a proxy that forwards requests itself: what goes before each target, and its credentials.
    std::string target_prefix{};
    std::string proxy_authorization{};
};

/// Asks the exchange for more of its body, unless it has been asked.
inline void ask_for_piece(client_exchange& exchange) noexcept {
    if (!std::exchange(exchange.state.awaits_piece, true)) {
        exchange.state.has_taken_pieces = true;
        exchange.want_piece();
    }
}

/// Whether the request says how long its body is.
[[nodiscard]] inline bool has_content_length(const client_request& request) noexcept {
    return !request.streams_body && (!request.body.empty() || request.method == "POST" ||
                                     request.method == "PUT" || request.method == "PATCH");
}

// `wire` and `origin` must outlive the session.
[[nodiscard]] std::unique_ptr<client_session> make_http1_client(session_wire& wire,
                                                                const request_origin& origin);
/// It has no room until the server's settings have come. Only if `client_has_http2`.
[[nodiscard]] std::unique_ptr<client_session> make_http2_client(session_wire& wire,
                                                                const request_origin& origin);
[[nodiscard]] bool client_has_http2() noexcept;

}  // namespace sluice::detail
