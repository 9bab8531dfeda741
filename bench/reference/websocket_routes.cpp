#include "routes.hpp"

namespace reference {

namespace {

sluice::task<> echo_messages(sluice::websocket_session ws) {
    for (;;) {
        std::optional<sluice::websocket_message> message = co_await ws.receive();
        if (!message) {
            co_return;
        }
        co_await ws.send(std::move(*message));
    }
}

}  // namespace

void add_websocket_routes(sluice::app& app) {
    app.get("/ws/echo", [] { return sluice::websocket({.compress = true}, echo_messages); });
}

}  // namespace reference
