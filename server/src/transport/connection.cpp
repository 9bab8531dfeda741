#include "transport/connection.hpp"

#include <sluice/io/detail/socket_io.hpp>

#include "transport/send_file.hpp"

namespace sluice::detail {

connection::connection(connection_set& owner, descriptor socket, const protocol_factory& make_protocol)
    : owner_{&owner}, socket_{std::move(socket)} {
    peer.address = ip_address::of_peer(socket_.get());
    owner.timeouts_.start(*this, timeout_kind::request);
    protocol_ = make_protocol(*this);
    owner.poller_->add(socket_.get(), *this, wanted_);
}

template <class Action>
void connection::guarded(Action action) noexcept {
    try {
        action();
    } catch (...) {
        owner_->context_->get_scheduler().log().error("closing a connection: " +
                                                      async::detail::describe(std::current_exception()));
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
    if (output_ && !blocked() && !std::exchange(in_batch_, true)) {
        owner_->batch_.send(*this);
    }
    return !blocked();
}

bool connection::flush_now() {
    if (!blocked()) {
        after_write(write_some());
    }
    return !blocked();
}

void connection::flush_later() {
    if (!blocked()) {
        want({.input = wanted_.input, .output = true});
        owner_->timeouts_.start(*this, timeout_kind::progress);
    }
}

bool connection::sends_files() const noexcept {
    return can_send_files;
}

void connection::set_reading(bool reading) {
    want({.input = (reading || finishing_) && !input_ended_, .output = wanted_.output});
}

void connection::set_timeout(timeout_kind what) {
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
    if (flush_now()) {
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
            after_write(write_some());
            if (!blocked()) {
                finishing_ ? linger() : protocol_->on_drained();
            }
        }
        owner_->batch_.make_room();
        if (ready.input && wanted_.input) {
            owner_->batch_.receive(*this, socket_.get());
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
            owner_->timeouts_.start(*this, timeout_kind::close);
        } else {
            close();
        }
    });
}

void connection::on_received(const char* bytes, std::ptrdiff_t result) noexcept {
    guarded([&] {
        if (is_fatal(result) || !socket_) {
            close();
        } else if (result > 0 && finishing_) {
            still_sending_ = true;
        } else if (result > 0) {
            protocol_->on_input({bytes, static_cast<std::size_t>(result)});
        } else if (result == 0) {
            on_input_end();
        }
    });
}

void connection::on_input_end() {
    input_ended_ = true;
    set_reading(false);
    if (!finishing_) {
        protocol_->on_input_end();
    } else if (!blocked()) {
        close();
    }
}

std::ptrdiff_t connection::write_batched() noexcept {
    return blocked() ? 0 : write_some();
}

std::ptrdiff_t connection::write_some() noexcept {
    if (!output_ || !socket_ || output_->empty()) {
        return 0;
    }
    return output_->has_file() ? send_with_file(socket_.get(), *output_)
                               : send_some(socket_.get(), output_->pieces());
}

void connection::on_sent(std::ptrdiff_t result) noexcept {
    in_batch_ = false;
    guarded([&] { after_write(result); });
}

void connection::after_write(std::ptrdiff_t sent) {
    if (is_fatal(sent)) {
        close();
    }
    if (!output_ || !socket_) {
        return;
    }
    output_->consume(static_cast<std::size_t>(std::max<std::ptrdiff_t>(sent, 0)));
    const bool was_blocked = wanted_.output;
    want({.input = wanted_.input, .output = !output_->empty()});
    if (output_->empty()) {
        owner_->outputs_.give(std::move(output_));
    } else if (sent > 0 || !was_blocked) {
        owner_->timeouts_.start(*this, timeout_kind::progress);
    }
}

/// Closing with input unread would reset the connection, and the client could lose the last answer.
void connection::linger() {
    ::shutdown(socket_.get(), SHUT_WR);
    owner_->timeouts_.start(*this, timeout_kind::close);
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
