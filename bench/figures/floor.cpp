// What costs are measured against: it reads, and writes a fixed answer for each request, parsing nothing.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

namespace {

constexpr std::string_view answer =
    "HTTP/1.1 200 OK\r\nDate: Mon, 01 Jun 2026 12:00:00 GMT\r\nServer: floor\r\n"
    "Content-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!";

void serve(int socket) {
    static std::array<char, 4096> input;
    static std::string output;
    const ssize_t size = ::recv(socket, input.data(), input.size(), 0);
    if (size <= 0) {
        ::close(socket);
        return;
    }
    output.clear();
    constexpr std::string_view end_of_request = "\r\n\r\n";
    const std::string_view received{input.data(), static_cast<std::size_t>(size)};
    for (std::size_t at = 0; (at = received.find(end_of_request, at)) != std::string_view::npos;
         at += end_of_request.size()) {
        output += answer;
    }
    ::send(socket, output.data(), output.size(), MSG_NOSIGNAL);
}

}  // namespace

int main(int argc, char** argv) {
    const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    ::setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const sockaddr_in address{
        .sin_family = AF_INET,
        .sin_port = htons(static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 8080)),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
        .sin_zero = {}};
    if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(listener, SOMAXCONN) != 0) {
        std::perror("cannot listen");
        return 1;
    }
    const int set = ::epoll_create1(0);
    const auto add = [set](int socket) {
        epoll_event wanted{.events = EPOLLIN, .data = {.fd = socket}};
        ::epoll_ctl(set, EPOLL_CTL_ADD, socket, &wanted);
    };
    add(listener);
    for (std::array<epoll_event, 256> events{};;) {
        const int count = std::max(::epoll_wait(set, events.data(), events.size(), -1), 0);
        std::for_each_n(events.begin(), count, [&](const epoll_event& event) {
            event.data.fd == listener ? add(::accept(listener, nullptr, nullptr)) : serve(event.data.fd);
        });
    }
}
