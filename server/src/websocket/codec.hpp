#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/server/websocket.hpp>

namespace boost::asio {
class io_context;
}

namespace sluice::detail {

/// The server's side of RFC 6455 and 7692: Beast, run on memory buffers instead of a socket. No call blocks.
class websocket_codec {
public:
    /// Beast needs `context` to exist, but nothing is ever run on it.
    websocket_codec(boost::asio::io_context& context, const websocket_options& options);
    ~websocket_codec();

    /// Call it first, with a valid handshake. Adds `Sec-WebSocket-Accept` and the agreed extension to
    /// `answer`.
    void accept(const request& handshake, response& answer);

    /// Returns the next whole message, and removes from `input` what it consumes. Messages may remain
    /// buffered when `input` is empty, so call it until it returns nothing. It replies to pings, close frames
    /// and protocol errors itself.
    [[nodiscard]] std::optional<websocket_message> read(std::string_view& input);
    /// Set once the client has closed, or has broken the protocol.
    [[nodiscard]] const std::optional<websocket_close>& ending() const noexcept;

    [[nodiscard]] bool is_at_fault() const noexcept;
    /// The memory that a message holds which has arrived in part.
    [[nodiscard]] std::size_t partial_bytes() const noexcept;
    /// Frees that memory. Nothing may be read afterwards.
    void drop_partial() noexcept;
    /// Whether permessage-deflate was agreed.
    [[nodiscard]] bool compresses() const noexcept { return compresses_; }

    /// A message is written whole or in parts, with nothing but control frames between them.
    void write(std::string_view part, bool is_binary, bool is_last);
    void ping();
    /// Nothing is written after the first close.
    void close(const websocket_close& why);
    [[nodiscard]] std::string take_output() noexcept;

private:
    class impl;
    std::unique_ptr<impl> impl_;
    bool compresses_ = false;
};

}  // namespace sluice::detail
