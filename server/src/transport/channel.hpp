#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "http/peer.hpp"
#include "plumbing/bulk_queue.hpp"
#include "plumbing/due_list.hpp"
#include "transport/close_cause.hpp"
#include "transport/output_queue.hpp"

namespace sluice::detail {

class loop_admission;
class output_pool;

/// What a connection is waiting for, which selects its timeout.
enum class timeout_kind : std::uint8_t { nothing, request, head, progress, write, close };

inline constexpr std::string_view idle_close_reason = "it has been idle (limits.idle_timeout_ms)";

inline constexpr std::string_view memory_close_reason =
    "memory is short, and the client holds most (limits.memory_bytes)";

class protocol;

/// A connection as its protocol sees it. No member calls back into the protocol. After the connection has
/// closed, calls do nothing, and the protocol is destroyed soon afterwards, but never during a call.
class channel {
public:
    /// Valid until the next `flush`.
    [[nodiscard]] virtual output_queue& output() = 0;
    /// Schedules the output to be sent by the end of this turn of the loop. False if the channel is blocked.
    virtual bool flush() = 0;
    /// As `flush`, but writes at once. For a protocol that has much more to write.
    virtual bool flush_now() = 0;
    /// Defers the output, which must not be empty, to a later turn, and is `blocked` until then. This yields
    /// to other connections during a long write.
    virtual void flush_later() = 0;
    [[nodiscard]] virtual bool sends_files() const noexcept { return false; }
    /// Whether output is waiting for the socket to be writable. `protocol::on_drained` is called once it is
    /// sent.
    [[nodiscard]] virtual bool blocked() const noexcept = 0;
    virtual void set_reading(bool reading) = 0;
    /// Restarts that timeout. Ignored while blocked, as the write then has its own timeout.
    virtual void set_timeout(timeout_kind what) = 0;
    /// Sends the remaining output and does a lingering close, so that a client that is still sending can read
    /// it all. The protocol is not called again.
    virtual void finish() = 0;
    /// Comes before `finish`, which then need not linger.
    virtual void expect_no_more_input() noexcept {}
    /// Closes at once.
    virtual void close() noexcept = 0;
    /// Closes with a reset, so that the client cannot take what it has got for the whole response.
    virtual void abort() noexcept { close(); }
    /// For all that the connection holds, other than what belongs to one request.
    [[nodiscard]] virtual memory_account& memory() noexcept = 0;
    /// Says in the log and the metrics why the server is ending the connection.
    virtual void log_close(close_cause, std::string_view /*reason*/) {}
    /// Keeps little unsent output in the socket, so that a later response can overtake a long one.
    virtual void keep_socket_queue_short() noexcept {}
    /// Applies `limits.connections_per_client` to `peer`. False if that has refused the connection.
    [[nodiscard]] virtual bool admit_client() { return true; }
    /// Replaces the connection's protocol with `next`, and returns the old one.
    [[nodiscard]] virtual std::unique_ptr<protocol> replace_protocol(
        std::unique_ptr<protocol> next) noexcept = 0;

    peer_info peer;

protected:
    ~channel() = default;
};

/// The protocol of one connection. It does no I/O itself. It is destroyed when the connection closes, and
/// gets no other notice.
class protocol {
public:
    virtual ~protocol() = default;

    /// `bytes` are valid during the call.
    virtual void on_input(std::string_view bytes) = 0;
    /// The client will send no more, but may still be reading.
    virtual void on_input_end() = 0;
    virtual void on_drained() = 0;
    virtual void on_timeout() = 0;
    /// The server is stopping: finish the requests in flight, then close.
    virtual void on_server_stop() = 0;
    /// The time for that is over: answer the requests that have no response yet.
    virtual void on_grace_end() {}
    /// Whether the client has yet to begin its first request.
    [[nodiscard]] virtual bool is_new() const noexcept { return false; }
};

/// Ends a connection that no protocol will serve. The reason is logged, and sent unless the client expects
/// TLS.
void refuse_connection(channel& wire, close_cause cause, const std::string& reason);

using protocol_factory = std::function<std::unique_ptr<protocol>(channel&)>;

/// One I/O thread's protocol factories, and what the layers below them need. `http2` may be empty.
struct protocol_choice {
    protocol_factory http1;
    protocol_factory http2;
    bulk_queue* bulk;
    loop_admission* handshakes;
    due_list* due;
    output_pool* outputs;
};

}  // namespace sluice::detail
