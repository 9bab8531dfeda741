#include "load/client_socket.hpp"

#include <system_error>

#include <sluice/io/detail/socket_io.hpp>

namespace sluice::bench {

template <class Action>
void client_socket::guarded(Action action) {
    try {
        action();
    } catch (const std::runtime_error& failure) {
        disconnect();
        on_lost(failure.what());
    }
}

void client_socket::flush() {
    guarded([this] {
        if (!socket_) {
            detail::descriptor opened = server_->connect();
            tls_ = server_->begin_tls();
            sockets_->add(opened.get(), *this, {.input = true});
            socket_ = std::move(opened);
        }
        write();
    });
}

void client_socket::disconnect() noexcept {
    if (socket_) {
        sockets_->remove(socket_.get());
    }
    socket_ = {};
    tls_.reset();
    encrypted_.reset(0);
    unsent_ = {};
    awaits_room_ = false;
}

void client_socket::on_ready(detail::readiness ready) {
    guarded([&] {
        if (socket_ && ready.input) {
            read();
        }
        if (socket_ && (ready.output || !awaits_room_ || tls_)) {
            write();
        }
    });
}

void client_socket::write() {
    bool blocked = false;
    while (!blocked) {
        unsent_ = unsent_.empty() ? next_output() : unsent_;
        if (tls_ && encrypted_.empty()) {
            tls_->encrypt(unsent_, encrypted_);
        }
        const std::string_view bytes = tls_ ? encrypted_.view() : unsent_;
        if (bytes.empty()) {
            break;
        }
        const std::ptrdiff_t sent = detail::send_some(socket_.get(), bytes);
        if (sent == -ECONNREFUSED) {
            throw std::system_error{ECONNREFUSED, std::generic_category()};
        }
        // After any other error, reading may still find an answer that came early.
        const auto size = static_cast<std::size_t>(std::max<std::ptrdiff_t>(sent, 0));
        tls_ ? encrypted_.consume(size) : unsent_.remove_prefix(size);
        blocked = size < bytes.size();
    }
    if (std::exchange(awaits_room_, blocked) != blocked) {
        sockets_->change(socket_.get(), *this, {.input = true, .output = blocked});
    }
}

void client_socket::read() {
    std::array<char, 65'536> room;
    const std::ptrdiff_t result = detail::receive_some(socket_.get(), room);
    if (detail::is_fatal(result)) {
        throw std::system_error{static_cast<int>(-result), std::generic_category()};
    }
    std::string_view bytes{room.data(), static_cast<std::size_t>(std::max<std::ptrdiff_t>(result, 0))};
    std::string plain;
    if (tls_) {
        tls_->decrypt(bytes, plain);
        bytes = plain;
    }
    if (!bytes.empty() || result == 0) {
        on_input(bytes, result == 0);
    }
}

}  // namespace sluice::bench
