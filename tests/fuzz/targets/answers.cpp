#include "targets/target.hpp"
#include "upstream/client/client_session.hpp"
#include "upstream/client/proxy_handshake.hpp"
#include "upstream/received_head.hpp"

// What a server or a proxy can send to the client.

namespace sluice::fuzz {
namespace {

using namespace std::string_literals;

/// One exchange on a connection without a socket.
class lone_exchange final : private detail::session_wire, private detail::client_exchange {
public:
    explicit lone_exchange(bool is_http2)
        : session_{(is_http2 ? detail::make_http2_client : detail::make_http1_client)(*this, origin_)} {
        state = {.request = &request_, .has_all_pieces = true};
        session_->send(*this);
        session_->write();
    }

    /// What the caller gets when the input comes in pieces of that size, and then ends.
    std::string receive(std::string_view input, std::size_t piece_size) {
        try {
            for (; !input.empty() && !end_; input.remove_prefix(std::min(piece_size, input.size()))) {
                session_->on_input(input.substr(0, piece_size));
            }
            session_->on_input_end();
        } catch (const upstream_error&) {  // NOLINT(bugprone-empty-catch): the connection is lost either way
        }
        session_->on_lost({upstream_failure::broken, "closed"});
        expect(end_.has_value(), "the exchange ends");
        if (end_ != detail::exchange_end::answered) {
            return "failed";
        }
        expect(!length_ || *length_ == body_.size(), "a body has the length that its head gives");
        return head_ + body_;
    }

private:
    bool on_head(const detail::answer_head& head) override {
        expect(head_.empty() && head.status >= 200 && head.status <= 599, "there is one final head");
        response received;
        head_ = std::to_string(head.status) + detail::receive_head(received, head, false);
        for (const auto& [name, value] : received.headers()) {
            response{}.add_header(name, value);  // It throws for a field that could split a head.
            head_.append(name).append(value);
        }
        length_ = head.status == 204 || head.status == 304 ? std::nullopt : head.length;
        return true;
    }
    bool on_body(std::string_view piece) override {
        expect(!head_.empty() && !end_, "a body is between its head and its end");
        body_ += piece;
        return true;
    }
    void on_end() noexcept override {}
    void on_failure(const upstream_error&) noexcept override {}

    detail::byte_buffer& output() override { return output_; }
    void flush() override {
        sent_ += output_.size();
        output_.consume(output_.size());
    }
    [[nodiscard]] bool is_blocked() const noexcept override { return false; }
    void write_soon() noexcept override {}
    void set_reading(bool) override {}
    [[nodiscard]] std::uint64_t bytes_sent() const noexcept override { return sent_; }
    void release(client_exchange&, detail::exchange_end how, const upstream_error*) noexcept override {
        if (std::exchange(end_, how)) {
            std::abort();
        }
    }

    const detail::client_request request_{.method = "GET", .target = "/"};
    const detail::request_origin origin_{.authority = "a.test"};
    detail::byte_buffer output_;
    std::uint64_t sent_ = 0;
    std::optional<detail::exchange_end> end_;
    std::string head_;
    std::string body_;
    std::optional<std::uint64_t> length_;
    std::unique_ptr<detail::client_session> session_;
};

void check_http1_answer(std::string_view input) {
    const std::string whole = lone_exchange{false}.receive(input, input.size());
    expect(lone_exchange{false}.receive(input, 1) == whole && lone_exchange{false}.receive(input, 7) == whole,
           "the split makes no difference");
}

void check_http2_answer(std::string_view input) {
    for (const std::size_t piece_size : {input.size(), std::size_t{3}}) {
        if (detail::client_has_http2()) {
            lone_exchange{true}.receive(input, piece_size);
        }
    }
}

/// What comes through the tunnel, if that opens.
std::optional<std::string> through_tunnel(std::string_view proxy, std::string_view input,
                                          std::size_t piece_size) {
    detail::byte_buffer output;
    const auto handshake = detail::begin_proxy_handshake(detail::parse_proxy_url(proxy),
                                                         detail::parse_url("https://a.test"), {}, output);
    try {
        while (!input.empty()) {
            const std::string_view piece = input.substr(0, piece_size);
            input.remove_prefix(piece.size());
            if (const std::optional<std::string> first = handshake->on_input(piece, output)) {
                return *first + std::string{input};
            }
        }
    } catch (const upstream_error&) {  // NOLINT(bugprone-empty-catch): it does not open
    }
    return std::nullopt;
}

void check_proxy_replies(std::string_view input) {
    for (const char* proxy : {"http://a:b@p", "socks4a://p", "socks5h://p", "socks5h://a:b@p"}) {
        expect(through_tunnel(proxy, input, input.size()) == through_tunnel(proxy, input, 1),
               "the split makes no difference");
    }
}

void check_location(std::string_view input) {
    for (const bool is_location : {true, false}) {
        try {
            const detail::http_url url = is_location
                                             ? detail::resolve_url("http://a.test:80/b/c%2Fd?e", input)
                                             : detail::parse_url(input);
            const std::string line = url.authority + url.target();
            expect(url.target().starts_with('/') && url.port > 0 && !url.host.empty() &&
                       std::ranges::all_of(line, [](char letter) { return letter > ' ' && letter <= '~'; }),
                   "a URL fits into a request");
            expect(!is_location || url.socket_path.empty(), "no redirect leads to a Unix socket");
        } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it is refused
        }
    }
}

}  // namespace

target answers_target() {
    return {"answers",
            check_http1_answer,
            {"HTTP/1.1 103 Early\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: a, "
             "b\r\nA: 1\r\n\r\nok",
             "HTTP/1.0 404\nName : a\n\tb\nContent-Encoding: gzip, x\nKeep-Alive: timeout=5\n\nuntil the end",
             "HTTP/1.1 200 OK\r\nTransfer-Encoding: "
             "chunked\r\n\r\n1;a=\"b\"\r\no\r\n0A\r\n0123456789\r\n0\r\nName: late\r\n\r\n",
             "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 9\r\n\r\n0\r\n\r\n"}};
}

target answers2_target() {
    const std::string settings = "\0\0\6\4\0\0\0\0\0\0\3\0\0\0\x64"s;
    return {"answers2",
            check_http2_answer,
            {settings + "\0\0\5\1\4\0\0\0\1\x88\x0f\x0d\x01\x32\0\0\2\0\1\0\0\0\1ok"s,
             settings + "\0\0\5\1\4\0\0\0\1\x08\x03\x31\x30\x33\0\0\x08\1\5\0\0\0\1\x89\0\1a\3 b "s,
             settings + "\0\0\4\3\0\0\0\0\1\0\0\0\7\0\0\x08\7\0\0\0\0\0\0\0\0\0\0\0\0\0"s}};
}

target proxies_target() {
    return {"proxies",
            check_proxy_replies,
            {"HTTP/1.0 200 Connection established\r\nVia: p\r\n\r\nfirst", "\0\x5A\0\0\0\0\0\0first"s,
             "\5\2\1\0\5\0\0\3\1p\0\x50"
             "first"s,
             "\5\0\5\0\0\1\x7f\0\0\1\0\x50"s}};
}

target locations_target() {
    return {"locations",
            check_location,
            {"https://[::1]:8443/a%2Fb/../c d?q=é#top", "../x?y=%zz", "//other.test",
             "unix:/run/a.sock:/v1?k=1"}};
}

}  // namespace sluice::fuzz
