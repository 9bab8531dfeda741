#include "transport/acceptor.hpp"

#include <system_error>

#include <fmt/format.h>
#include <sys/socket.h>

#include "transport/socket_tuning.hpp"

namespace sluice::detail {

using namespace std::chrono_literals;

acceptor::acceptor(async::io_context& context, poller& sockets, metrics& registry, listening_socket socket,
                   async::unique_function<void(descriptor)> on_connection,
                   async::unique_function<void(const shared_socket&)> on_backlog)
    : context_{&context},
      poller_{&sockets},
      pauses_{&registry.counter("sluice_connections_accept_errors_total",
                                "Times that accepting had to pause, as for lack of descriptors.")},
      socket_{new source{std::move(socket.socket)}},
      file_{std::move(socket.file)},
      sharing_{socket.sharing},
      on_connection_{std::move(on_connection)},
      on_backlog_{std::move(on_backlog)},
      resume_{context, [this] { poller_->change(socket_->socket.get(), *this, {.input = true}); }} {
    sockets.add(socket_->socket.get(), *this, {.input = true});
}

acceptor::~acceptor() {
    if (socket_) {
        poller_->remove(socket_->socket.get());
    }
}

bool acceptor::divert_newcomers() noexcept {
    if (sharing_ == socket_sharing::reuse_port) {
        socket_->diverts = true;
        ignore_packets(socket_->socket.get(), true);
    }
    return sharing_ == socket_sharing::reuse_port;
}

void acceptor::close() {
    file_.reset();
    if (sharing_ != socket_sharing::inherited) {
        accept_some(*socket_, SOMAXCONN, on_connection_);
    }
    resume_.cancel();
    poller_->remove(socket_->socket.get());
    socket_ = {};
}

void acceptor::on_ready(readiness) {
    const int error = accept_some(*socket_, max_in_one_turn, on_connection_);
    if (error == 0) {
        on_backlog_(socket_);
    } else if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
        pause(error);
    }
}

int acceptor::accept_some(const source& listening, int most,
                          const async::unique_function<void(descriptor)>& on_connection) {
    for (int count = 0; count < most; ++count) {
        descriptor accepted{
            ::accept4(listening.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
        if (!accepted) {
            return errno;
        }
        if (listening.diverts) {
            ignore_packets(accepted.get(), false);
        }
        on_connection(std::move(accepted));
    }
    return 0;
}

void acceptor::pause(int error) {
    pauses_->add();
    poller_->change(socket_->socket.get(), *this, {});
    resume_.expire_after(100ms);
    if (warnings_.allows(context_->now())) {
        context_->get_scheduler().log().warn(
            fmt::format("cannot accept connections for now: {}; if descriptors ran out, raise `ulimit -n`",
                        std::generic_category().message(error)));
    }
}

}  // namespace sluice::detail
