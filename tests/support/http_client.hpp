#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice::testing {

struct http_response {
    int status = 0;
    std::vector<std::pair<std::string, std::string>> headers;
    std::string body;

    /// The values of the fields of that name, in any letter case, joined by ", ". Empty if there is none.
    [[nodiscard]] std::string header(std::string_view name) const;
    [[nodiscard]] bool mentions(std::string_view part) const { return body.find(part) != std::string::npos; }
};

/// An HTTP/1.1 request with `Host`, and `Content-Length` if it has a body. Each of `fields` ends in CRLF.
[[nodiscard]] std::string request_text(std::string_view method, std::string_view target,
                                       std::string_view fields = {}, std::string_view body = {});

/// One blocking connection to a port on loopback, which sends exactly the bytes that it is given.
/// A socket error, a malformed response or a long silence throws, so that a fault fails a test and does not
/// hang it. For one thread at a time.
class http_client {
public:
    /// Takes a descriptor now, and connects later.
    http_client();
    explicit http_client(std::uint16_t port) : http_client{} { connect(port); }
    http_client(http_client&& other) noexcept
        : socket_{std::exchange(other.socket_, -1)}, unread_{std::move(other.unread_)} {}
    /// For a socket that is connected already.
    [[nodiscard]] static http_client adopt(int socket) {
        http_client adopted;
        adopted.close();
        adopted.socket_ = socket;
        return adopted;
    }
    ~http_client() { close(); }

    void connect(std::uint16_t port);

    void send(std::string_view bytes);
    /// Sends what the socket takes without waiting, and returns how much that was.
    std::size_t send_some(std::string_view bytes);

    /// The next response, even an interim one.
    http_response read();
    /// The next response without a body, as it answers HEAD.
    http_response read_head();
    std::string read_bytes(std::size_t count);
    /// Everything until the server ends its stream.
    std::string read_to_end();

    /// Sends, then reads.
    http_response exchange(std::string_view bytes);
    http_response get(std::string_view target, std::string_view fields = {});
    http_response post(std::string_view target, std::string_view body, std::string_view fields = {});

    /// Waits for what the server does next: true if it ends its stream, false if it sends more.
    [[nodiscard]] bool closed_by_server();
    /// Whether nothing is there to read now, not even the end of the stream.
    [[nodiscard]] bool is_quiet() const;

    /// Sends FIN, and can still read.
    void half_close();
    /// Sends RST.
    void reset();
    void close() noexcept;

    [[nodiscard]] int descriptor() const noexcept { return socket_; }

private:
    bool receive();
    void receive_or_throw();
    std::string read_line();
    std::string read_chunks();

    int socket_;
    std::string unread_;
};

}  // namespace sluice::testing
