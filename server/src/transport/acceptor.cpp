#include "transport/acceptor.hpp"

#include <system_error>

#include <fmt/format.h>
#include <sys/socket.h>

#include "transport/socket_tuning.hpp"

namespace sluice::detail {

using namespace std::chrono_literals;

acceptor::acceptor(async::io_context& context, poller& sockets, listening_socket socket,
                   async::unique_function<void(descriptor)> on_connection)
    : context_{&context},
      poller_{&sockets},
      socket_{std::move(socket.socket)},
      file_{std::move(socket.file)},
      sharing_{socket.sharing},
      on_connection_{std::move(on_connection)},
      resume_{context, [this] { poller_->change(socket_.get(), *this, {.input = true}); }} {
    sockets.add(socket_.get(), *this, {.input = true});
}

acceptor::~acceptor() {
    if (socket_) {
        poller_->remove(socket_.get());
    }
}

bool acceptor::divert_newcomers() noexcept {
    if (sharing_ == socket_sharing::reuse_port) {
        ignore_new_handshakes(socket_.get());
    }
    return sharing_ == socket_sharing::reuse_port;
}

void acceptor::close() {
    file_.reset();
    for (int count = 0; sharing_ != socket_sharing::inherited && count < SOMAXCONN && accept_one(); ++count) {
    }
    resume_.cancel();
    poller_->remove(socket_.get());
    socket_ = {};
}

void acceptor::on_ready(readiness) {
    constexpr int max_in_one_turn = 16;
    for (int count = 0; count < max_in_one_turn && accept_one(); ++count) {
    }
}

bool acceptor::accept_one() {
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

void acceptor::pause(int error) {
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
