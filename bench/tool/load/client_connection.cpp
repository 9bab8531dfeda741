#include "load/client_connection.hpp"

namespace sluice::bench {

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
    request_ = request;
    asks_for_head_ = request.starts_with("HEAD ");
    busy_ = true;
    flush();
}

void client_connection::close() noexcept {
    disconnect();
    request_ = {};
    busy_ = false;
}

void client_connection::on_lost(const std::string& why) {
    const bool had_request = busy_;
    close();
    if (had_request) {
        on_failure(why);
    }
}

void client_connection::parse(std::string_view bytes, bool last) {
    const llhttp_errno state =
        last ? llhttp_finish(&parser_) : llhttp_execute(&parser_, bytes.data(), bytes.size());
    if (state == HPE_PAUSED) {
        const int status = parser_.status_code;
        if (last || status == 101 || awaits_room() || !llhttp_should_keep_alive(&parser_)) {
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
