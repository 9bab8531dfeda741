#include <sluice/server/websocket/websocket.hpp>

#include "plumbing/utf8.hpp"
#include "protocols/websocket/frame_reader.hpp"
#include "targets/lone_request.hpp"

namespace sluice::fuzz {
namespace {

using namespace std::string_literals;

/// What a reader finds when it gets the input in pieces of that size.
std::string frames_in(std::string_view input, std::size_t piece_size) {
    using enum detail::frame_reader::event;
    constexpr std::size_t max_message = 1000;
    detail::frame_reader reader{max_message, detail::accept_deflate_offer("permessage-deflate").has_value()};
    std::string found;
    while (!input.empty()) {
        std::string_view piece = input.substr(0, piece_size);
        const std::size_t offered = piece.size();
        const detail::frame_reader::event event = reader.read(piece);
        expect(piece.size() < offered, "a read makes progress");
        input.remove_prefix(offered - piece.size());
        if (event == message) {
            const websocket_message whole = reader.take_message();
            expect(whole.data().size() <= max_message, "a message is within the limit");
            expect(whole.is_binary() || detail::utf8_prefix_length(whole.data()) == whole.data().size(),
                   "text is UTF-8");
            found += "message " + whole.data();
        } else if (event == ping) {
            found.append("ping ").append(reader.control_payload());
        } else if (event != none) {
            // Which of two faults is met first may depend on the split.
            return found + (event == fault ? "fault" : "close " + std::to_string(reader.ending().code));
        }
    }
    return found;
}

void check_handshake(std::string_view input) {
    lone_request req{fields_from(input, {"Sec-WebSocket-Extensions", "Upgrade", "Sec-WebSocket-Version",
                                         "Sec-WebSocket-Key", "Sec-WebSocket-Protocol", "Host", "Origin"})};
    req.may_upgrade = true;
    websocket chat{{.subprotocols = {"chat"}, .compress = true},
                   [](websocket_session) -> task<> { co_return; }};
    const response answer = chat.to_response(req);
    expect(answer.code() < status::internal_server_error, "no handshake gives a 500");
    expect(answer.header("Sec-WebSocket-Protocol").value_or("chat") == "chat",
           "only our subprotocol is chosen");
}

void check_websocket(std::string_view input) {
    const std::string whole = frames_in(input, input.size());
    expect(frames_in(input, 1) == whole && frames_in(input, 11) == whole, "the split makes no difference");
    check_handshake(input);
}

}  // namespace

target websocket_target() {
    return {
        "websocket",
        check_websocket,
        {"\x01\x82\0\0\0\0x\xC3\x89\x81maskx\x80\x81\0\0\0\0\xA9\x88\x84\0\0\0\0\x03\xE8ok"s,
         "\x82\xFE\0\x80mask"s + std::string(128, 'x'), "\xC1\x89\0\0\0\0\x01\x03\0\xFC\xFFxyz\0"s,
         "permessage-deflate; client_max_window_bits; server_max_window_bits=\"10\", other\nwebsocket\n13\n"
         "AAAAAAAAAAAAAAAAAAAAAA==\nv2, chat\na.example:80\nhttp://a.example"}};
}

}  // namespace sluice::fuzz
