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

/// The server's side of RFC 6455 and 7692: Beast, made to take bytes and give bytes. No call waits.
class websocket_codec {
public:
    /// Beast needs `context` to exist, but nothing is ever run on it.
    websocket_codec(boost::asio::io_context& context, const websocket_options& options);
    ~websocket_codec();

    /// Comes first, for a valid handshake. Adds the proof and the agreed extension to `answer`.
    void accept(const request& handshake, response& answer);

    /// The next whole message, removing from `input` what it uses. Some may be left in the codec when
    /// `input` is empty, so call it until it gives nothing. It answers pings, closes and faults itself.
    [[nodiscard]] std::optional<websocket_message> read(std::string_view& input);
    /// Set once the client has closed, or has broken the protocol.
    [[nodiscard]] const std::optional<websocket_close>& ending() const noexcept;

    void write(const websocket_message& message);
    void ping();
    /// Nothing is written after the first close.
    void close(const websocket_close& why);
    [[nodiscard]] std::string take_output() noexcept;

private:
    class impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice::detail
