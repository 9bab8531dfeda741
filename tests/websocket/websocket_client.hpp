#pragma once

#include <cstdint>
#include <string>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// The first byte of a frame. Unless named otherwise, it is the last frame of its message.
enum frame_kind : std::uint8_t {
    middle_fragment = 0x00,
    first_text_fragment = 0x01,
    last_fragment = 0x80,
    text_frame = 0x81,
    binary_frame = 0x82,
    close_frame = 0x88,
    ping_frame = 0x89,
    pong_frame = 0x8A,
};

inline std::string big_endian(std::uint64_t number, std::size_t size) {
    std::string bytes(size, '\0');
    for (; size > 0; number >>= 8U) {
        bytes[--size] = static_cast<char>(number);
    }
    return bytes;
}

inline std::uint64_t number_of(std::string_view bytes) {
    std::uint64_t number = 0;
    for (const char byte : bytes) {
        number = number << 8U | static_cast<unsigned char>(byte);
    }
    return number;
}

/// As a client sends it: masked.
inline std::string frame(frame_kind kind, std::string payload) {
    constexpr std::string_view mask = "mask";
    for (std::size_t index = 0; index < payload.size(); ++index) {
        payload[index] = static_cast<char>(payload[index] ^ mask[index % mask.size()]);
    }
    const std::size_t size = payload.size();
    std::string length = big_endian(0x80U | size, 1);
    if (size >= 126) {
        length = size < 65'536 ? "\xFE" + big_endian(size, 2) : "\xFF" + big_endian(size, 8);
    }
    return static_cast<char>(kind) + length + std::string{mask} + payload;
}

inline std::string handshake(std::string_view target, const std::string& fields = {}) {
    return request_text(
        "GET", target,
        "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n" +
            fields);
}

class websocket_client : public http_client {
public:
    /// `early` goes out with the handshake.
    explicit websocket_client(test_server& server, std::string_view target = "/ws",
                              const std::string& fields = {}, const std::string& early = {})
        : http_client{server.connect()} {
        send(handshake(target, fields) + early);
        accepted = read_head();
        REQUIRE(accepted.status == 101);
    }

    void say(std::string text) { send(frame(text_frame, std::move(text))); }

    /// The payload of the next frame, which must be of that kind.
    std::string hear(frame_kind kind = text_frame) {
        REQUIRE(number_of(read_bytes(1)) == kind);
        const std::uint64_t length = number_of(read_bytes(1));
        return read_bytes(length < 126 ? length : number_of(read_bytes(length == 126 ? 2 : 8)));
    }

    std::string ask(std::string text) {
        say(std::move(text));
        return hear();
    }

    std::uint64_t hear_close() { return number_of(hear(close_frame).substr(0, 2)); }

    http_response accepted;
};

inline task<> echo_messages(websocket_session ws) {
    for (;;) {
        std::optional<websocket_message> message = co_await ws.receive();
        if (!message) {
            co_return;
        }
        co_await ws.send(std::move(*message));
    }
}

template <class Talk>
void serve_websocket(test_server& server, Talk talk, const websocket_options& options = {}) {
    server.get("/ws", [=] { return websocket(options, talk); });
}

}  // namespace sluice::testing
