#include <stdexcept>

#include <fmt/format.h>

#include <sluice/server/websocket_session.hpp>

#include "websocket/link.hpp"

namespace sluice {

task<> websocket_sender::send(websocket_message message) const {
    return detail::websocket_link::send(link_, std::move(message));
}

bool websocket_sender::try_send(websocket_message message) const {
    return link_->try_send(message);
}

void websocket_sender::close(std::uint16_t code, std::string reason) const {
    const bool can_be_sent =
        (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
    if (!can_be_sent) {
        throw std::invalid_argument{
            fmt::format("a WebSocket cannot be closed with {}; codes of your own are 3000 to 4999", code)};
    }
    link_->close({.code = code, .reason = std::move(reason)});
}

std::optional<websocket_close> websocket_sender::closed() const {
    return link_->closed();
}

task<std::optional<websocket_message>> websocket_session::receive() const {
    return detail::websocket_link::receive(link());
}

const std::string& websocket_session::subprotocol() const noexcept {
    return link()->subprotocol();
}

void websocket_session::run_beside(task<> work) const {
    link()->add_task(std::move(work));
}

}  // namespace sluice
