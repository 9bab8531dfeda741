#pragma once

#include <map>

#include <nghttp2/nghttp2.h>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// Speaks HTTP/2 frame by frame, and does nothing by itself but keep account of what it reads.
class http2_client {
public:
    struct stream : http_response {
        bool ended = false;
        std::optional<std::uint32_t> reset;
        std::size_t window = 65'535;
    };

    explicit http2_client(http_client connected) : wire{std::move(connected)} {
        nghttp2_hd_inflate_new(&inflater_);
        wire.send(NGHTTP2_CLIENT_MAGIC);
        send_frame(NGHTTP2_SETTINGS, 0, 0);
    }
    ~http2_client() { nghttp2_hd_inflate_del(inflater_); }
    http2_client(const http2_client&) = delete;
    http2_client& operator=(const http2_client&) = delete;

    void send_frame(std::uint8_t type, std::uint8_t flags, std::uint32_t id, std::string_view payload = {}) {
        wire.send(word(static_cast<std::uint32_t>(payload.size() << 8U) | type) + static_cast<char>(flags) +
                  word(id) + std::string{payload});
    }

    /// Sends a request's head, and returns its stream.
    std::uint32_t open(std::string_view method, std::string_view target, const text_pairs& fields = {},
                       std::uint8_t flags = NGHTTP2_FLAG_END_HEADERS) {
        std::string block = literal(":method", method) + literal(":scheme", "http") +
                            literal(":authority", "test") + literal(":path", target);
        for (const auto& [name, value] : fields) {
            block += literal(name, value);
        }
        const std::uint32_t id = std::exchange(next_id_, next_id_ + 2);
        send_frame(NGHTTP2_HEADERS, flags, id, block);
        return id;
    }
    std::uint32_t get(std::string_view target, const text_pairs& fields = {}) {
        return open("GET", target, fields, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM);
    }
    /// As fast as the stream's window allows.
    void send_body(std::uint32_t id, std::string_view body, bool ends = true) {
        while (!body.empty()) {
            read_until([&] { return streams[id].window > 0; });
            const std::string_view piece = body.substr(0, std::min<std::size_t>(streams[id].window, 16'384));
            send_frame(NGHTTP2_DATA, 0, id, piece);
            streams[id].window -= piece.size();
            body.remove_prefix(piece.size());
        }
        if (ends) {
            send_frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, id);
        }
    }
    void cancel(std::uint32_t id) { send_frame(NGHTTP2_RST_STREAM, 0, id, word(NGHTTP2_CANCEL)); }
    void allow(std::uint32_t id, std::uint32_t bytes) {
        send_frame(NGHTTP2_WINDOW_UPDATE, 0, id, word(bytes));
        send_frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(bytes));
    }

    template <class Condition>
    void read_until(Condition holds) {
        while (!holds()) {
            read_frame();
        }
    }
    const stream& finish(std::uint32_t id) {
        read_until([&] { return streams[id].ended || streams[id].reset; });
        return streams[id];
    }
    /// Returns once the server has dealt with all that was sent.
    void ping() {
        send_frame(NGHTTP2_PING, 0, 0, "12345678");
        read_until([this] { return std::exchange(ponged_, false); });
    }
    /// Answers the PING behind the first GOAWAY, and waits for the second.
    void confirm_goaway() {
        read_until([this] { return !servers_ping_.empty(); });
        send_frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, servers_ping_);
        read_until([this] { return last_stream != INT32_MAX; });
    }
    std::uint32_t wait_for_goaway() {
        read_until([this] { return goaway.has_value(); });
        return *goaway;
    }

    http_client wire;
    std::map<std::uint32_t, stream> streams;
    std::optional<std::uint32_t> goaway;
    std::uint32_t last_stream = 0;  // Of the latest GOAWAY.

private:
    static std::string word(std::uint32_t number) {
        return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U),
                static_cast<char>(number >> 8U), static_cast<char>(number)};
    }
    static std::uint32_t number_in(std::string_view bytes) {
        std::uint32_t number = 0;
        for (const char each : bytes) {
            number = number << 8U | static_cast<unsigned char>(each);
        }
        return number;
    }
    /// HPACK's simplest form, for texts of up to 126 bytes.
    static std::string literal(std::string_view name, std::string_view value) {
        return std::string{'\0', static_cast<char>(name.size())}
            .append(name)
            .append(1, static_cast<char>(value.size()))
            .append(value);
    }

    void read_frame() {
        const std::string head = wire.read_bytes(9);
        const std::string payload = wire.read_bytes(number_in(head.substr(0, 3)));
        stream& about = streams[number_in(head.substr(5))];
        switch (head[3]) {
            case NGHTTP2_HEADERS:
                read_fields(payload, about);
                about.ended = (head[4] & NGHTTP2_FLAG_END_STREAM) != 0;
                break;
            case NGHTTP2_DATA:
                about.body += payload;
                about.ended = (head[4] & NGHTTP2_FLAG_END_STREAM) != 0;
                break;
            case NGHTTP2_RST_STREAM:
                about.reset = number_in(payload);
                break;
            case NGHTTP2_WINDOW_UPDATE:
                about.window += number_in(payload);
                break;
            case NGHTTP2_GOAWAY:
                goaway = number_in(payload.substr(4, 4));
                last_stream = number_in(payload.substr(0, 4));
                break;
            case NGHTTP2_PING:
                ponged_ = (head[4] & NGHTTP2_FLAG_ACK) != 0;
                servers_ping_ = ponged_ ? servers_ping_ : payload;
                break;
            default:
                break;
        }
    }

    void read_fields(std::string_view block, stream& into) {
        const auto text = [](const std::uint8_t* bytes, std::size_t size) {
            return std::string{bytes, bytes + size};
        };
        for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
            nghttp2_nv each{};
            const auto used =
                nghttp2_hd_inflate_hd2(inflater_, &each, &flags,
                                       reinterpret_cast<const std::uint8_t*>(block.data()), block.size(), 1);
            REQUIRE(used >= 0);
            block.remove_prefix(static_cast<std::size_t>(used));
            if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
                const auto& [name, value] =
                    into.headers.emplace_back(text(each.name, each.namelen), text(each.value, each.valuelen));
                into.status = name == ":status" ? std::stoi(value) : into.status;
            }
        }
        nghttp2_hd_inflate_end_headers(inflater_);
    }

    nghttp2_hd_inflater* inflater_ = nullptr;
    std::uint32_t next_id_ = 1;
    bool ponged_ = false;
    std::string servers_ping_;
};

}  // namespace sluice::testing
