#include "transport/connection.hpp"

#include <cerrno>

#include <sys/socket.h>

namespace sluice::detail {
namespace {

bool is_temporary(int error) noexcept {
    return error == EAGAIN || error == EINTR;
}

ssize_t send_pieces(int socket, const std::array<std::string_view, 3>& pieces) noexcept {
    if (pieces[1].empty()) {
        return ::send(socket, pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL);
    }
    std::array<iovec, 3> vectors{};
    std::ranges::transform(pieces, vectors.begin(), [](std::string_view piece) {
        return iovec{const_cast<char*>(piece.data()), piece.size()};
    });
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = vectors.size();
    return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

connection::connection(connection_set& owner, descriptor socket, const protocol_factory& make_protocol)
    : owner_{&owner}, socket_{std::move(socket)}, protocol_{make_protocol(*this)} {
    owner.timeouts_.start(*this, awaited::request);
    owner.poller_->add(socket_.get(), *this, wanted_);
}

template <class Action>
void connection::guarded(Action action) noexcept {
    try {
        action();
    } catch (...) {
        owner_->context_->get_scheduler().log().error("closing a connection: " +
                                                      async::describe(std::current_exception()));
        close();
    }
}

output_queue& connection::output() {
    if (!output_) {
        output_ = owner_->outputs_.take();
    }
    return *output_;
}

bool connection::flush() {
    if (output_ && !blocked()) {
        send_more();
    }
    return !blocked();
}

void connection::set_reading(bool reading) {
    want({.input = (reading || finishing_) && !input_ended_, .output = wanted_.output});
}

void connection::await(awaited what) {
    if (!blocked() && !finishing_) {
        owner_->timeouts_.start(*this, what);
    }
}

void connection::finish() {
    if (finishing_) {
        return;
    }
    finishing_ = true;
    set_reading(true);
    if (flush()) {
        linger();
    }
}

void connection::close() noexcept {
    if (socket_) {
        unlink();
        owner_->poller_->remove(socket_.get());
        socket_ = {};
        wanted_ = {};
        owner_->destroy_later(*this);
    }
}

void connection::on_server_stop() {
    on_ready({.input = true});  // A request that has reached this machine is not turned away.
    guarded([this] {
        if (socket_ && !finishing_) {
            protocol_->on_server_stop();
        } else if (!blocked() && !still_sending_) {
            close();
        }
    });
}

void connection::on_ready(readiness ready) {
    guarded([this, ready] {
        if (ready.output && wanted_.output) {
            send_more();
            if (!blocked()) {
                finishing_ ? linger() : protocol_->on_drained();
            }
        }
        if (ready.input && wanted_.input) {
            receive();
        }
    });
}

void connection::on_timeout() {
    guarded([this] {
        if (!blocked() && !finishing_) {
            protocol_->on_timeout();
        } else if (!blocked() && still_sending_ && ++linger_rounds_ != 0 &&
                   linger_rounds_ * timeouts::linger < owner_->limits_->body_timeout) {
            still_sending_ = false;
            owner_->timeouts_.start(*this, awaited::close);
        } else {
            close();
        }
    });
}

void connection::receive() {
    std::vector<char>& buffer = owner_->received_;
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count > 0 && finishing_) {
        still_sending_ = true;
    } else if (count > 0) {
        protocol_->on_input({buffer.data(), static_cast<std::size_t>(count)});
    } else if (count == 0) {
        input_ended_ = true;
        set_reading(false);
        if (!finishing_) {
            protocol_->on_input_end();
        } else if (!blocked()) {
            close();
        }
    } else if (!is_temporary(errno)) {
        close();
    }
}

void connection::send_more() {
    const ssize_t count = output_->empty() ? 0 : send_pieces(socket_.get(), output_->pieces());
    if (count < 0 && !is_temporary(errno)) {
        close();
        return;
    }
    output_->consume(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    const bool was_blocked = wanted_.output;
    want({.input = wanted_.input, .output = !output_->empty()});
    if (output_->empty()) {
        owner_->outputs_.give(std::move(output_));
    } else if (count > 0 || !was_blocked) {
        owner_->timeouts_.start(*this, awaited::progress);
    }
}

/// Closing with input unread would reset the connection, and the client could lose the last answer.
void connection::linger() {
    ::shutdown(socket_.get(), SHUT_WR);
    owner_->timeouts_.start(*this, awaited::close);
    char next = 0;
    if (input_ended_ || (owner_->draining_ && ::recv(socket_.get(), &next, 1, MSG_PEEK) <= 0)) {
        close();
    }
}

void connection::want(readiness wanted) {
    if (wanted != wanted_ && socket_) {
        owner_->poller_->change(socket_.get(), *this, wanted);
        wanted_ = wanted;
    }
}

}  // namespace sluice::detail
