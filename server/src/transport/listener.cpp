#include "transport/listener.hpp"

#include <system_error>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <sluice/executor/options.hpp>

namespace sluice::detail {

using namespace std::chrono_literals;

listening_socket listen_on(const std::string& address, std::uint16_t port) {
    const auto authority = [&](std::uint16_t number) {
        return fmt::format("{}:{}", address.find(':') == std::string::npos ? address : '[' + address + ']',
                           number);
    };
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICSERV;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int error = ::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found)) {
        throw config_error{
            fmt::format("server.address: cannot listen on '{}': {}", address, ::gai_strerror(error))};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{found, ::freeaddrinfo};

    // Not SO_REUSEPORT: with it a second server would silently take half of this one's connections.
    // Accepted sockets inherit TCP_NODELAY.
    descriptor socket{::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const int on = 1;
    if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0 ||
        ::getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0) {
        const int error = errno;
        throw std::system_error{error, std::generic_category(), "cannot listen on " + authority(port)};
    }
    // The port is in the same place for IPv6.
    const std::uint16_t bound = ntohs(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_port);
    return {std::move(socket), bound, authority(bound)};
}

listener::listener(async::io_context& context, poller& sockets, descriptor socket,
                   async::unique_function<void(descriptor)> on_connection)
    : context_{&context},
      poller_{&sockets},
      socket_{std::move(socket)},
      on_connection_{std::move(on_connection)},
      resume_{context, [this] { poller_->change(socket_.get(), *this, {.input = true}); }} {
    sockets.add(socket_.get(), *this, {.input = true});
}

listener::~listener() {
    if (socket_) {
        poller_->remove(socket_.get());
    }
}

void listener::close() {
    for (int count = 0; count < SOMAXCONN && accept_one(); ++count) {
    }
    resume_.cancel();
    poller_->remove(socket_.get());
    socket_ = {};
}

void listener::on_ready(readiness) {
    constexpr int most_in_one_turn = 64;
    for (int count = 0; count < most_in_one_turn && accept_one(); ++count) {
    }
}

bool listener::accept_one() {
    descriptor accepted{::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (accepted) {
        on_connection_(std::move(accepted));
        return true;
    }
    if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        pause(errno);
    }
    return false;
}

void listener::pause(int error) {
    poller_->change(socket_.get(), *this, {});
    resume_.expire_after(100ms);
    if (context_->now() >= next_warning_) {
        next_warning_ = context_->now() + 10s;
        context_->get_scheduler().log().warn(
            fmt::format("cannot accept connections for now: {}; if descriptors ran out, raise `ulimit -n`",
                        std::generic_category().message(error)));
    }
}

}  // namespace sluice::detail
