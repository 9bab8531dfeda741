#include "upstream/client/client_link.hpp"

#include <system_error>

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <sluice/io/detail/socket_io.hpp>

#include "transport/socket_tuning.hpp"

namespace sluice::detail {

namespace {

[[noreturn]] void fail_to_connect(const socket_address& address, int error) {
    throw upstream_error{
        upstream_failure::unreachable,
        fmt::format("cannot connect to {}: {}", address.text(), std::generic_category().message(error))};
}

}  // namespace

void client_link::open_socket(const socket_address& address, const client_settings& settings) {
    unsent = std::make_unique<output_queue>();
    socket = stream_socket(address.family());
    const std::optional<socket_address>& own = settings.own_address;
    if (!socket || (own && ::bind(socket.get(), own->native(), own->size()) != 0)) {
        fail_to_connect(address, errno);
    }
    is_local_ = address.family() == AF_UNIX;
    if (is_local_) {
        return;
    }
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (settings.generates_load) {  // Closed connections would otherwise use up the local ports.
        reset_on_close(socket.get());
    } else {  // A NAT may forget a connection that waits long for its answer.
        set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    }
}

bool client_link::connect(const socket_address& address, const client_settings& settings) {
    if (!socket) {
        open_socket(address, settings);
        wanted = {};
    }
    const int error = ::connect(socket.get(), address.native(), address.size()) == 0 ? EISCONN : errno;
    if (error == EAGAIN && is_local_) {
        return false;
    }
    if (error != EISCONN && error != EINPROGRESS && error != EALREADY) {
        fail_to_connect(address, error);
    }
    is_connected_ = error == EISCONN;
    want({.input = is_connected_, .output = !is_connected_});
    if (is_connected_) {
        on_established();
    }
    return true;
}

void client_link::close() noexcept {
    if (std::exchange(is_closed_, true)) {
        return;
    }
    bulk_queue::entry::unlink();
    if (layer_count_ == 1 && layers_[0].is_established && unsent->empty()) {
        layers_[0].session->shut_down(unsent->tail());
        std::ignore = transport::send_now(*this);
    }
    wanted = {};
    carrier().close_and_keep(*this, shared_from_this());
}

bool client_link::has_unread_input() const noexcept {
    char next = 0;
    return ::recv(socket.get(), &next, 1, MSG_PEEK) >= 0 || errno != EAGAIN;
}

void client_link::add_tls(const tls_client& trust, const tls_peer& peer) {
    layers_.at(layer_count_).session = trust.connect(peer);
    ++layer_count_;
    has_plain_input_ = false;
    ask_for_handshake_turn();
}

bool client_link::has_chosen_http2() const noexcept {
    return layer_count_ > 0 && layers_[layer_count_ - 1].session->has_chosen_http2();
}

void client_link::send_output() {
    constexpr std::size_t max_bytes_in_a_turn = 524'288;
    for (std::size_t layer = layer_count_; layer-- > 0;) {
        if (tls_layer& each = layers_[layer]; !each.plain.empty()) {
            each.session->encrypt(each.plain.view(), output_below(layer));
            each.plain.consume(each.plain.size());
        }
    }
    if (awaits_room() || unsent->empty()) {
        return;
    }
    if (unsent->size() < output_queue::large) {
        sent_in_a_row_ = 0;
        carrier().send(*this);
        return;
    }
    sent_in_a_row_ += unsent->size();
    after_write(sent_in_a_row_ > max_bytes_in_a_turn ? 0 : transport::send_now(*this));
}

void client_link::want_input(bool reading) {
    want({.input = reading || reads_to_end_, .output = wanted.output});
}

void client_link::want(readiness next) {
    if (next != wanted && socket) {
        wanted = next;
        carrier().update(*this);
    }
}

void client_link::on_sent(std::ptrdiff_t result) noexcept {
    if (!socket) {
        return;
    }
    if (!is_connected_) {
        guarded([this] { on_connect_event(); });
    } else if (wanted.output && result != 0) {
        guarded([&] {
            after_write(result);
            if (!awaits_room()) {
                sent_in_a_row_ = 0;
                on_drained();
            }
        });
    } else {
        // The transport is in the middle of its writes, so nothing may be called that could add to them.
        try {
            after_write(result);
        } catch (const std::exception&) {
            ::shutdown(socket.get(), SHUT_RDWR);
        }
    }
}

void client_link::after_write(std::ptrdiff_t result) {
    if (is_fatal(result)) {
        socket_error_ = static_cast<int>(-result);
        unsent->clear();
    } else if (result > 0) {
        sent_bytes_ += static_cast<std::uint64_t>(result);
        unsent->consume(static_cast<std::size_t>(result));
    }
    want({.input = wanted.input, .output = !unsent->empty()});
}

void client_link::on_received(const char* bytes, std::ptrdiff_t result) noexcept {
    if (!socket || (result < 0 && !is_fatal(result))) {
        return;
    }
    guarded([&] {
        if (result > 0) {
            pass_up(0, {bytes, static_cast<std::size_t>(result)});
            if (carrier().may_read_on(*this, result) && layer_count_ == 0 && wanted.input) {
                receive_in_place();
            }
        } else if (!is_connected_) {
            on_connect_event();
        } else if (result < 0 && !wanted.input) {
            // The socket may still hold a whole answer. A Unix socket also reports an orderly close this way.
            socket_error_ = is_local_ ? 0 : static_cast<int>(-result);
            reads_to_end_ = true;
            want_input(true);
        } else {
            end_input(result < 0 ? static_cast<int>(-result) : socket_error_);
        }
    });
}

void client_link::receive_in_place() {
    const std::span<char> room = room_for_input();
    reads_in_place = !room.empty();
    const std::ptrdiff_t result = room.empty() ? 0 : receive_some(socket.get(), room);
    if (result > 0) {
        on_input({room.data(), static_cast<std::size_t>(result)});
    } else if (is_fatal(result)) {
        end_input(static_cast<int>(-result));
    }
}

void client_link::end_input(int error) {
    if (bulk_queue::entry::is_linked()) {
        handshake();  // What it has been sent may say why.
    }
    // Many servers, such as Python's, close without ending their TLS. But none does so within a record.
    if (is_open() && error == 0 &&
        (layer_count_ == 0 || !layers_[layer_count_ - 1].session->is_within_record())) {
        on_input_end();
    }
    if (is_open()) {
        on_lost({upstream_failure::broken,
                 error == 0 ? "it has closed the connection"
                            : "the connection has broken: " + std::generic_category().message(error)});
    }
}

void client_link::pass_up(std::size_t layer, std::string_view bytes) {
    if (layer == layer_count_) {
        has_plain_input_ = true;
        on_input(bytes);
    } else if (layers_[layer].is_established) {
        decrypt(layer, bytes);
    } else {
        layers_[layer].handshake_input += bytes;
        ask_for_handshake_turn();
    }
}

void client_link::decrypt(std::size_t layer, std::string_view bytes) {
    tls_client_session& session = *layers_[layer].session;
    // Each read takes one whole record, so OpenSSL holds none back.
    std::array<char, tls_client_session::max_record_bytes> record;
    while (!bytes.empty() && is_open()) {
        if (const std::size_t size = session.decrypt(bytes, record, output_below(layer)); size > 0) {
            pass_up(layer + 1, {record.data(), size});
        } else if (session.has_ended()) {
            end_input(0);
        }
    }
    if (is_open()) {
        send_output();
    }
}

void client_link::ask_for_handshake_turn() {
    host_->bulk->has_time() ? handshake() : host_->bulk->post(*this);
}

void client_link::run_bulk() {
    guarded([this] { handshake(); });
}

void client_link::handshake() {
    bulk_queue::entry::unlink();
    const std::size_t layer = layer_count_ - 1;
    const std::string received = std::exchange(layers_[layer].handshake_input, {});
    std::string_view rest = received;
    layers_[layer].is_established = layers_[layer].session->handshake(rest, output_below(layer));
    send_output();
    if (layers_[layer].is_established) {
        on_established();
        decrypt(layer, rest);
    }
}

void client_link::lose_to_exception() noexcept {
    if (!is_open()) {
        return;
    }
    try {
        throw;
    } catch (const upstream_error& error) {
        on_lost(error);
    } catch (const tls_failure& failure) {
        // With TLS 1.3, a server turns a client's certificate down only after the handshake.
        on_lost({has_plain_input_ ? upstream_failure::broken : upstream_failure::untrusted, failure.what()});
    } catch (const std::exception& failure) {
        on_lost({upstream_failure::broken, failure.what()});
    }
}

}  // namespace sluice::detail
