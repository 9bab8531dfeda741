#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <sluice/async/unique_function.hpp>
#include <sluice/server/request.hpp>
#include <sluice/server/response.hpp>
#include <sluice/server/route_description.hpp>
#include <sluice/server/websocket_session.hpp>

namespace sluice {

struct websocket_options {
    /// In order of preference. A client that offers none of them is accepted without one.
    std::vector<std::string> subprotocols{};
    /// Origins that may connect besides this host, as in "https://example.org". "*" allows any.
    std::vector<std::string> origins{};
    /// A longer message from the client, once inflated, closes the connection with 1009.
    std::size_t max_message = 1'048'576;
    /// The queue for sending is full once it holds this many bytes.
    std::size_t max_queue = 65'536;
    /// A client that has been silent this long is pinged. Zero is never.
    std::chrono::milliseconds ping_interval{30'000};
    /// A client that has been silent this long is closed with 1001. Zero is never.
    std::chrono::milliseconds idle_timeout{75'000};
    /// Whether to accept permessage-deflate.
    bool compress = false;
};

/// A handler's result that makes the connection a WebSocket, or refuses a bad handshake with a 4xx:
///
///     app.get("/greet/{name}", [](path<"name"> name) {
///         return websocket([name](websocket_session ws) -> task<> { co_await ws.send("Hello, " + *name); });
///     });
///
/// `talk` runs on the I/O thread, even on a heavy route. It and the request live until its task has ended,
/// but the handler's other arguments do not: capture those by value. The end of the task closes the
/// connection: with 1000, with 1013 if it throws `overloaded`, or with 1011 if it throws anything else.
class websocket {
public:
    using handler = async::unique_function<task<>(websocket_session)>;

    explicit websocket(handler talk) noexcept : handler_{std::move(talk)} {}
    websocket(websocket_options options, handler talk) noexcept
        : options_{std::move(options)}, handler_{std::move(talk)} {}

    /// Moves from this object, so call it once.
    [[nodiscard]] response to_response(const request& req);
    static void describe(route_description& route);

private:
    websocket_options options_;
    handler handler_;
};

}  // namespace sluice
