#include "support/http_client.hpp"

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sluice::testing {
namespace {

/// Under emulation, an answer for a body of some megabytes can take most of a minute.
constexpr timeval patience{.tv_sec = 120, .tv_usec = 0};

/// Makes a system call, again if a signal interrupts it, and throws if it fails.
template <class Call>
std::size_t system_call(const char* name, Call call) {
    const auto result = TEMP_FAILURE_RETRY(call());
    if (result < 0) {
        throw std::system_error{errno == EAGAIN ? ETIMEDOUT : errno, std::generic_category(), name};
    }
    return static_cast<std::size_t>(result);
}

template <class T>
void set_option(int socket, int level, int name, const T& value) {
    system_call("setsockopt", [&] { return setsockopt(socket, level, name, &value, sizeof value); });
}

}  // namespace

std::string http_response::header(std::string_view name) const {
    std::string values;
    for (const auto& [each, value] : headers) {
        if (strcasecmp(each.c_str(), std::string{name}.c_str()) == 0) {
            values.append(values.empty() ? "" : ", ").append(value);
        }
    }
    return values;
}

std::string request_text(std::string_view method, std::string_view target, std::string_view fields,
                         std::string_view body) {
    std::string text{method};
    text.append(" ").append(target).append(" HTTP/1.1\r\nHost: localhost\r\n").append(fields);
    if (!body.empty()) {
        text.append("Content-Length: ").append(std::to_string(body.size())).append("\r\n");
    }
    return text.append("\r\n").append(body);
}

http_client::http_client()
    : socket_{static_cast<int>(
          system_call("socket", [] { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }))} {
    set_option(socket_, SOL_SOCKET, SO_RCVTIMEO, patience);
    set_option(socket_, SOL_SOCKET, SO_SNDTIMEO, patience);
    set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
}

void http_client::connect(std::uint16_t port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    system_call("connect",
                [&] { return ::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address); });
}

void http_client::send(std::string_view bytes) {
    while (!bytes.empty()) {
        bytes.remove_prefix(
            system_call("send", [&] { return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }));
    }
}

std::size_t http_client::send_some(std::string_view bytes) {
    return system_call("send", [&] {
        const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        return sent < 0 && errno == EAGAIN ? 0 : sent;
    });
}

http_response http_client::read() {
    http_response answer = read_head();
    if (answer.status < 200 || answer.status == 204 || answer.status == 304) {
        return answer;
    }
    if (answer.header("Transfer-Encoding") == "chunked") {
        answer.body = read_chunks();
    } else if (const std::string length = answer.header("Content-Length"); !length.empty()) {
        answer.body = read_bytes(std::stoul(length));
    } else {
        answer.body = read_to_end();
    }
    return answer;
}

http_response http_client::read_head() {
    std::string line = read_line();
    if (!line.starts_with("HTTP/1.") || line.size() < 13 || line[8] != ' ' || line[12] != ' ') {
        throw std::runtime_error{"not a status line: " + line.substr(0, 200)};
    }
    http_response answer;
    answer.status = std::stoi(line.substr(9, 3));
    while (!(line = read_line()).empty()) {
        const std::size_t colon = line.find(": ");
        if (colon == std::string::npos) {
            throw std::runtime_error{"not a header field: " + line};
        }
        answer.headers.emplace_back(line.substr(0, colon), line.substr(colon + 2));
    }
    return answer;
}

std::string http_client::read_bytes(std::size_t count) {
    while (unread_.size() < count) {
        receive_or_throw();
    }
    std::string bytes = unread_.substr(0, count);
    unread_.erase(0, count);
    return bytes;
}

std::string http_client::read_to_end() {
    while (receive()) {
    }
    return std::exchange(unread_, {});
}

http_response http_client::exchange(std::string_view bytes) {
    send(bytes);
    return read();
}

http_response http_client::get(std::string_view target, std::string_view fields) {
    return exchange(request_text("GET", target, fields));
}

http_response http_client::post(std::string_view target, std::string_view body, std::string_view fields) {
    return exchange(request_text("POST", target, fields, body));
}

bool http_client::closed_by_server() {
    return unread_.empty() && !receive();
}

bool http_client::is_quiet() const {
    pollfd watched{.fd = socket_, .events = POLLIN, .revents = 0};
    return unread_.empty() && system_call("poll", [&] { return poll(&watched, 1, 0); }) == 0;
}

void http_client::half_close() {
    system_call("shutdown", [&] { return shutdown(socket_, SHUT_WR); });
}

void http_client::reset() {
    set_option(socket_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    close();
}

void http_client::close() noexcept {
    if (socket_ >= 0) {
        ::close(std::exchange(socket_, -1));
    }
}

bool http_client::receive() {
    std::array<char, 65'536> buffer;
    const std::size_t count =
        system_call("recv", [&] { return recv(socket_, buffer.data(), buffer.size(), 0); });
    unread_.append(buffer.data(), count);
    return count > 0;
}

void http_client::receive_or_throw() {
    if (!receive()) {
        throw std::runtime_error{"the server closed the connection early, after: " + unread_.substr(0, 200)};
    }
}

std::string http_client::read_line() {
    while (unread_.find("\r\n") == std::string::npos) {
        receive_or_throw();
    }
    std::string line = read_bytes(unread_.find("\r\n"));
    read_bytes(2);
    return line;
}

std::string http_client::read_chunks() {
    std::string body;
    while (const std::size_t size = std::stoul(read_line(), nullptr, 16)) {
        body += read_bytes(size);
        if (!read_line().empty()) {
            throw std::runtime_error{"a chunk is longer than its size says"};
        }
    }
    while (!read_line().empty()) {
    }
    return body;
}

}  // namespace sluice::testing
