#include "upstream/client/proxy_handshake.hpp"

#include <array>

#include <fmt/format.h>

#include "plumbing/base64.hpp"
#include "upstream/client/answer_parser.hpp"
#include "upstream/client/request_writer.hpp"

namespace sluice::detail {

namespace {

using namespace std::string_literals;

[[noreturn]] void fail_at_proxy(std::string_view what) {
    throw upstream_error{upstream_failure::unreachable, fmt::format("the proxy {}", what)};
}

std::string port_bytes(std::uint16_t port) {
    return {static_cast<char>(port >> 8U), static_cast<char>(port & 0xFFU)};
}

std::string with_length_byte(std::string_view text) {
    if (text.size() > UINT8_MAX) {
        fail_at_proxy("cannot be given a name or a password of more than 255 bytes");
    }
    return static_cast<char>(text.size()) + std::string{text};
}

class connect_handshake final : public proxy_handshake, private answer_parser::receiver {
public:
    connect_handshake(const proxy_url& proxy, const http_url& server, byte_buffer& output) {
        const std::string host_and_port = server.origin.substr(server.origin.find("//") + 2);
        write_request_head(output, {.method = "CONNECT", .target = host_and_port},
                           {.authority = host_and_port, .proxy_authorization = proxy_authorization(proxy)});
        parser_.begin(false);
    }

    std::optional<std::string> on_input(std::string_view bytes, byte_buffer&) override {
        return parser_.read(bytes, *this) == answer_parser::result::done
                   ? std::optional{std::string{parser_.excess()}}
                   : std::nullopt;
    }

private:
    bool on_head(const answer_head& head) override {
        if (head.status / 100 != 2) {
            fail_at_proxy(fmt::format("has refused the tunnel with the status {}", head.status));
        }
        return true;
    }
    bool on_body(std::string_view) override { return true; }

    answer_parser parser_;
};

class socks4_handshake final : public proxy_handshake {
public:
    socks4_handshake(const proxy_url& proxy, const http_url& server,
                     const std::optional<socket_address>& address, byte_buffer& output) {
        if (address && address->family() != AF_INET) {
            fail_at_proxy("speaks SOCKS4, which has no IPv6");
        }
        output.append("\4\1" + port_bytes(server.port) +
                      (address ? std::string{address->ip_bytes()} : "\0\0\0\1"s) + proxy.user + '\0' +
                      (address ? "" : server.host + '\0'));
    }

    std::optional<std::string> on_input(std::string_view bytes, byte_buffer&) override {
        constexpr std::size_t reply_bytes = 8;
        constexpr char granted = 0x5A;
        received_ += bytes;
        if (received_.size() < reply_bytes) {
            return std::nullopt;
        }
        if (received_[0] != 0 || received_[1] != granted) {
            fail_at_proxy(received_[0] == 0 ? "has refused the connection" : "does not speak SOCKS4");
        }
        return received_.substr(reply_bytes);
    }

private:
    std::string received_;
};

/// RFC 1928, and RFC 1929 for the password.
class socks5_handshake final : public proxy_handshake {
public:
    socks5_handshake(const proxy_url& proxy, const http_url& server,
                     const std::optional<socket_address>& address, byte_buffer& output)
        : login_{proxy.user.empty()
                     ? ""
                     : '\1' + with_length_byte(proxy.user) + with_length_byte(proxy.password)} {
        const std::string host =
            address ? (address->family() == AF_INET ? '\1' : '\4') + std::string{address->ip_bytes()}
                    : '\3' + with_length_byte(server.host);
        request_ = "\5\1\0"s + host + port_bytes(server.port);
        output.append(login_.empty() ? "\5\1\0"s : "\5\2\0\2"s);
    }

    std::optional<std::string> on_input(std::string_view bytes, byte_buffer& output) override {
        received_ += bytes;
        while (awaited_ != reply::connection && received_.size() >= 2) {
            awaited_ = awaited_ == reply::method ? after_method() : after_login();
            output.append(awaited_ == reply::login ? login_ : request_);
            received_.erase(0, 2);
        }
        return awaited_ == reply::connection && received_.size() >= 2 ? after_request() : std::nullopt;
    }

private:
    enum class reply : std::uint8_t { method, login, connection };

    [[nodiscard]] std::size_t byte_at(std::size_t index) const noexcept {
        return static_cast<std::uint8_t>(received_[index]);
    }

    [[nodiscard]] reply after_method() const {
        if (byte_at(0) != 5) {
            fail_at_proxy("does not speak SOCKS5");
        }
        if (byte_at(1) != 0 && (byte_at(1) != 2 || login_.empty())) {
            fail_at_proxy("wants a user and a password, or a kind of login that sluice lacks");
        }
        return byte_at(1) == 0 ? reply::connection : reply::login;
    }

    [[nodiscard]] reply after_login() const {
        if (byte_at(1) != 0) {
            fail_at_proxy("has not accepted the user and the password");
        }
        return reply::connection;
    }

    [[nodiscard]] std::optional<std::string> after_request() const {
        constexpr auto causes = std::to_array<std::string_view>(
            {"for no stated reason", "for no stated reason", "as its rules forbid that", "as it has no route",
             "as the host is unreachable", "as the connection was refused", "as that took too long"});
        if (const std::size_t code = byte_at(1); code != 0) {
            fail_at_proxy(fmt::format("has not connected, {}", causes[code < causes.size() ? code : 0]));
        }
        if (received_.size() < 5) {
            return std::nullopt;
        }
        // The reply ends with an address and a port.
        const std::size_t ip_bytes = byte_at(3) == 4 ? 16 : 4;
        const std::size_t size = 6 + (byte_at(3) == 3 ? 1 + byte_at(4) : ip_bytes);
        return received_.size() < size ? std::nullopt : std::optional{received_.substr(size)};
    }

    std::string login_;
    std::string request_;
    std::string received_;
    reply awaited_ = reply::method;
};

}  // namespace

std::unique_ptr<proxy_handshake> begin_proxy_handshake(const proxy_url& proxy, const http_url& server,
                                                       const std::optional<socket_address>& address,
                                                       byte_buffer& output) {
    switch (proxy.kind) {
        case proxy_url::protocol::socks4:
        case proxy_url::protocol::socks4a:
            return std::make_unique<socks4_handshake>(proxy, server, address, output);
        case proxy_url::protocol::socks5:
        case proxy_url::protocol::socks5h:
            return std::make_unique<socks5_handshake>(proxy, server, address, output);
        default:
            return std::make_unique<connect_handshake>(proxy, server, output);
    }
}

std::string proxy_authorization(const proxy_url& proxy) {
    return proxy.user.empty() && proxy.password.empty()
               ? ""
               : "Basic " + encode_base64(proxy.user + ':' + proxy.password);
}

}  // namespace sluice::detail
