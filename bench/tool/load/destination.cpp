#include "load/destination.hpp"

#include <cstring>
#include <system_error>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <sluice/settings/options.hpp>

namespace sluice::bench {
namespace {

std::error_code wait_until_connected(const detail::descriptor& socket) {
    constexpr int patience_ms = 5000;
    pollfd writable{.fd = socket.get(), .events = POLLOUT, .revents = 0};
    int error = ETIMEDOUT;
    if (socklen_t size = sizeof error; ::poll(&writable, 1, patience_ms) == 1) {
        ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
    return {error, std::generic_category()};
}

sockaddr_storage parse_address(const std::string& text) {
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    addrinfo* found = nullptr;
    if (::getaddrinfo(text.c_str(), nullptr, &hints, &found) != 0) {
        throw config_error{fmt::format("a client's address must be an IP address, but one is {:?}", text)};
    }
    sockaddr_storage address{};
    std::memcpy(&address, found->ai_addr, found->ai_addrlen);
    ::freeaddrinfo(found);
    return address;
}

}  // namespace

destination::destination(const url& server, bool insecure, bool speaks_http2,
                         const std::string& own_address) {
    if (server.secure) {
        tls_.emplace(server, insecure, speaks_http2);
    }
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    if (!own_address.empty()) {
        own_address_ = parse_address(own_address);
        hints.ai_family = own_address_.ss_family;
    }
    addrinfo* found = nullptr;
    if (const int error = ::getaddrinfo(server.host.c_str(), server.port.c_str(), &hints, &found)) {
        throw std::runtime_error{fmt::format("cannot find {}: {}", server.host, ::gai_strerror(error))};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> all{found, ::freeaddrinfo};
    std::error_code failure;
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
        std::memcpy(&address_, each->ai_addr, address_size_ = each->ai_addrlen);
        try {
            failure = wait_until_connected(connect());
        } catch (const std::system_error& refusal) {
            failure = refusal.code();
        }
        if (!failure) {
            return;
        }
    }
    throw std::system_error{failure, "cannot connect to " + server.origin() +
                                         (own_address.empty() ? "" : " from " + own_address)};
}

detail::descriptor destination::connect() const {
    detail::descriptor socket{::socket(address_.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const int on = 1;
    const linger reset_on_close{1, 0};  // Closed connections would otherwise use up the local ports.
    if (!socket || ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof reset_on_close) != 0 ||
        (own_address_.ss_family != AF_UNSPEC &&
         ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&own_address_), address_size_) != 0) ||
        (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address_), address_size_) != 0 &&
         errno != EINPROGRESS)) {
        throw std::system_error{errno, std::generic_category()};
    }
    return socket;
}

}  // namespace sluice::bench
