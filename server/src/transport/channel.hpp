#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "http/peer.hpp"
#include "transport/output_queue.hpp"

namespace sluice::detail {

/// What a connection is waiting for, which decides how long it waits.
enum class awaited : std::uint8_t { nothing, request, head, progress, close };

class protocol;

/// A connection as its protocol sees it. Once it has closed these do nothing, and the protocol is soon
/// destroyed, but never from inside a call. They never call the protocol.
class channel {
public:
    /// Valid until the next `flush`.
    [[nodiscard]] virtual output_queue& output() = 0;
    /// Has the output sent by the end of the turn. False if it is blocked.
    virtual bool flush() = 0;
    /// The same at once, for a protocol that has much more to write.
    virtual bool flush_now() = 0;
    /// Leaves the output, which is not empty, for a later turn, and is blocked until then. That lets other
    /// connections in between the parts of something long.
    virtual void flush_later() = 0;
    [[nodiscard]] virtual bool sends_files() const noexcept { return false; }
    /// Whether the socket has left some output unsent. `protocol::on_drained` says when that has gone.
    [[nodiscard]] virtual bool blocked() const noexcept = 0;
    virtual void set_reading(bool reading) = 0;
    /// Starts that timeout afresh. Ignored while blocked, when the write has a timeout of its own.
    virtual void await(awaited what) = 0;
    /// Sends the rest and closes, in such a way that a client which is still sending can read it all.
    /// The protocol is not called again.
    virtual void finish() = 0;
    /// Closes at once.
    virtual void close() noexcept = 0;
    /// Gives the connection to `next`, and the present protocol to the caller.
    [[nodiscard]] virtual std::unique_ptr<protocol> hand_to(std::unique_ptr<protocol> next) noexcept = 0;

    peer_info peer;

protected:
    ~channel() = default;
};

/// Takes bytes and gives bytes. Its destruction is what tells it that the connection has gone.
class protocol {
public:
    virtual ~protocol() = default;

    /// `bytes` are valid during the call.
    virtual void on_input(std::string_view bytes) = 0;
    /// The client will send no more, but may still be reading.
    virtual void on_input_end() = 0;
    virtual void on_drained() = 0;
    virtual void on_timeout() = 0;
    /// The server is stopping: finish what has begun, then close.
    virtual void on_server_stop() = 0;
};

using protocol_factory = std::function<std::unique_ptr<protocol>(channel&)>;

/// What a listener speaks, on one I/O thread. `http2` may be empty.
struct protocol_choice {
    protocol_factory http1;
    protocol_factory http2;
};

}  // namespace sluice::detail
