#include "load/client_connection.hpp"

#include <system_error>

#include <sluice/io/detail/socket_io.hpp>

namespace sluice::bench {

template <class Action>
void client_connection::guarded(Action action) {
    try {
        action();
    } catch (const std::runtime_error& failure) {
        const bool had_request = busy_;
        close();
        if (had_request) {
            on_failure(failure.what());
        }
    }
}

void client_connection::send(std::string_view request) {
    static constexpr auto own = [](llhttp_t* parser) {
        return static_cast<client_connection*>(parser->data);
    };
    static constexpr llhttp_settings_t callbacks = [] {
        llhttp_settings_t all{};
        // llhttp 8 would wait for a body if a 204 or 304 has a Content-Length.
        all.on_headers_complete = [](llhttp_t* parser) {
            return own(parser)->asks_for_head_ || parser->status_code == 204 || parser->status_code == 304
                       ? 1
                       : 0;
        };
        all.on_body = [](llhttp_t* parser, const char* at, std::size_t size) {
            own(parser)->on_body({at, size});
            return 0;
        };
        all.on_message_complete = [](llhttp_t* parser) -> int {
            return parser->status_code < 200 && parser->status_code != 101 ? HPE_OK : HPE_PAUSED;
        };
        return all;
    }();
    llhttp_init(&parser_, HTTP_RESPONSE, &callbacks);
    parser_.data = this;
    unsent_ = request;
    asks_for_head_ = request.starts_with("HEAD ");
    busy_ = true;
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

void client_connection::close() noexcept {
    if (socket_) {
        sockets_->remove(socket_.get());
    }
    socket_ = {};
    tls_.reset();
    encrypted_.reset(0);
    unsent_ = {};
    busy_ = awaits_room_ = false;
}

void client_connection::on_ready(detail::readiness ready) {
    guarded([&] {
        if (socket_ && ready.input) {
            read();
        }
        if (socket_ && (ready.output || tls_)) {
            write();
        }
    });
}

void client_connection::write() {
    bool blocked = false;
    while (!blocked) {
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

void client_connection::read() {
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
        busy_ ? parse(bytes, result == 0) : close();
    }
}

void client_connection::parse(std::string_view bytes, bool last) {
    const llhttp_errno state =
        last ? llhttp_finish(&parser_) : llhttp_execute(&parser_, bytes.data(), bytes.size());
    if (state == HPE_PAUSED) {
        const int status = parser_.status_code;
        if (last || status == 101 || awaits_room_ || !llhttp_should_keep_alive(&parser_)) {
            close();
        }
        busy_ = false;
        on_answer(status);
    } else if (last) {
        throw std::runtime_error{"the server closed the connection before its answer was whole"};
    } else if (state != HPE_OK) {
        throw std::runtime_error{std::string{"not an HTTP/1 answer: "} + llhttp_get_error_reason(&parser_)};
    }
}

}  // namespace sluice::bench
