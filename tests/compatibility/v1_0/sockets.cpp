// What needs a real connection: streamed bodies, WebSocket, an app's life, and the ways to embed one.

#include <atomic>
#include <thread>

#include <arpa/inet.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include <sluice/async/asio.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/async/topic.hpp>
#include <sluice/server/app.hpp>
#include <sluice/server/body_stream.hpp>
#include <sluice/server/websocket.hpp>
#include <sluice/server/websocket_session.hpp>

#include "check.hpp"

namespace {

using namespace std::literals;
using sluice::task;
using v1_0::has;

class connection {
public:
    explicit connection(std::uint16_t port) : socket_{::socket(AF_INET, SOCK_STREAM, 0)} {
        const timeval limit{v1_0::patience.count(), 0};
        ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
        CHECK(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    }
    ~connection() { ::close(socket_); }
    connection(const connection&) = delete;
    connection& operator=(const connection&) = delete;

    void send(std::string_view bytes) const {
        CHECK(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
    }

    /// Up to and with `end`, or all until the connection closes.
    std::string read(std::string_view end = {}) const {
        std::string bytes;
        for (char byte = 0; (end.empty() || !bytes.ends_with(end)) && ::recv(socket_, &byte, 1, 0) == 1;) {
            bytes += byte;
        }
        return bytes;
    }

private:
    int socket_;
};

std::string get(std::uint16_t port, const std::string& target) {
    const connection client{port};
    client.send("GET " + target + " HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
    return client.read();
}

sluice::settings on_a_free_port() {
    return {
        {"server.port", 0}, {"server.io_threads", 1}, {"executors.default.threads", 1}, {"log.level", "off"}};
}

/// A user's argument. Only by its `describe` can the server know that it holds a stream.
class letters {
public:
    static letters from_request(const sluice::request& req) {
        return letters{sluice::body_stream::from_request(req)};
    }
    static void describe(sluice::route_description& route) { sluice::body_stream::describe(route); }

    task<std::string> all() {
        std::string text;
        for (auto piece = co_await body_.next(); piece; piece = co_await body_.next()) {
            text += *piece;
        }
        co_return text;
    }

private:
    explicit letters(const sluice::body_stream& body) : body_{body} {}

    sluice::body_stream body_;
};

void streamed_bodies() {
    std::promise<void> called;
    sluice::app app{on_a_free_port()};
    app.post("/light", [&](letters sent) -> task<std::string> {
        called.set_value();
        co_return co_await sent.all();
    });
    app.post("/heavy", {.executor = "default"},
             [](letters sent) -> task<std::string> { co_return co_await sent.all(); });
    app.start();

    const std::string head = " HTTP/1.1\r\nHost: test\r\nConnection: close\r\nContent-Length: 5\r\n\r\n";
    const connection light{app.port()};
    light.send("POST /light" + head);
    CHECK(v1_0::is_kept(called));
    light.send("hello");
    CHECK(light.read().ends_with("\r\n\r\nhello"));

    const connection heavy{app.port()};
    heavy.send("POST /heavy" + head + "world");
    CHECK(heavy.read().ends_with("\r\n\r\nworld"));
}

void websockets() {
    sluice::topic<std::string> room;
    std::promise<void> ended;
    const auto talk = [&](sluice::websocket_session ws) -> task<> {
        ws.forward(room.subscribe());
        co_await ws.send(ws.subprotocol());
        const std::optional<sluice::websocket_message> message = co_await ws.receive();
        CHECK(message && !message->is_binary() && !ws.closed());
        const sluice::websocket_sender sender = ws.sender();
        CHECK(sender.try_send(sluice::websocket_message::binary(message->data())));
        sender.close(sluice::websocket_close::against_policy, "bye");
        const std::optional<sluice::websocket_close> why = sender.closed();
        CHECK(why && why->code == 1008 && why->reason == "bye");
        ended.set_value();
    };
    sluice::app app{on_a_free_port()};
    app.get("/chat", [&] {
        return sluice::websocket({.subprotocols = {"v2", "v1"},
                                  .origins = {"https://app.example"},
                                  .max_message = 1024,
                                  .max_queue = 1024,
                                  .ping_interval = 0s,
                                  .idle_timeout = 0s,
                                  .compress = false},
                                 talk);
    });
    app.start();

    const std::string handshake =
        "GET /chat HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
        "Sec-WebSocket-Protocol: v1, v2\r\nOrigin: https://";
    const connection stranger{app.port()};
    stranger.send(handshake + "other.example\r\n\r\n");
    CHECK(stranger.read("\r\n").starts_with("HTTP/1.1 403"));

    const connection client{app.port()};
    client.send(handshake + "app.example\r\n\r\n");
    CHECK(client.read("\r\n\r\n").starts_with("HTTP/1.1 101"));
    CHECK(client.read("v2") == "\x81\x02v2");
    room.publish("news");
    CHECK(client.read("news") == "\x81\x04news");
    client.send("\x81\x82\0\0\0\0hi"sv);
    CHECK(client.read("hi") == "\x82\x02hi");
    CHECK(client.read("bye") == "\x88\x05\x03\xF0"s + "bye");
    CHECK(v1_0::is_kept(ended));
}

void life() {
    sluice::settings given = on_a_free_port();
    given.set("listeners.admin.port", 0);
    given.set("listeners.admin.routes", std::vector<std::string>{"/metrics"});
    given.set("executors.chores.threads", 1);
    std::atomic_flag ticked;
    std::promise<void> tick;
    bool started = false;
    sluice::app app{given, {.log = nullptr, .clock = nullptr, .asio = nullptr}};
    app.serve_health();
    app.serve_metrics();
    app.metrics().counter("visits_total", "Visits.").add(3);
    app.get("/backend", {.executor = "default"}, [](const sluice::request& req) { return req.backend(); });
    app.on_start([&] { started = true; });
    app.every(1ms, "chores", [&](const std::stop_token&) {
        if (!ticked.test_and_set()) {
            tick.set_value();
        }
    });
    app.start();
    CHECK(started && app.url() == "http://127.0.0.1:" + std::to_string(app.port()));
    CHECK(v1_0::is_kept(tick));
    CHECK(get(app.port(), "/healthz").starts_with("HTTP/1.1 200") &&
          get(app.port(), "/readyz").starts_with("HTTP/1.1 200"));
    CHECK(get(app.port(), "/metrics").starts_with("HTTP/1.1 404"));
    const std::string metrics = get(app.port("admin"), "/metrics");
    for (const char* line : {"\nvisits_total 3\n", "\nsluice_connections_open ",
                             "\nsluice_connections_accepted_total ", "\nsluice_io_loop_lag_seconds_count "}) {
        CHECK(has(metrics, line));
    }

    CHECK(get(app.port(), "/backend").ends_with("priority"));
    given.set("executors.default.backend", "host");
    app.reload(given);
    CHECK(get(app.port(), "/backend").ends_with("host"));
    given.set("executors.default.backend", "absent");
    CHECK_THROWS(sluice::config_error, app.reload(given));
    app.reload();
    CHECK(get(app.port(), "/backend").ends_with("host"));

    sluice::settings same_port = on_a_free_port();
    same_port.set("server.port", app.port());
    CHECK_THROWS(std::system_error, sluice::app{same_port}.start());
    app.stop();
    app.wait();
    CHECK(!app.poll());
}

/// Asks from another thread while `loop` has this one, and then stops the app.
void visit(sluice::app& app, const std::function<void()>& loop) {
    const std::thread::id host = std::this_thread::get_id();
    const auto where = [host] { return std::this_thread::get_id() == host ? "at home" : "away"; };
    app.get("/main", {.executor = "main"}, where);
    app.get("/light", [where]() -> task<std::string> {
        co_await boost::asio::post(sluice::async::io_context::current().asio(), sluice::use_task);
        co_return where();
    });
    app.start();
    std::thread visitor{[&app, port = app.port()] {
        CHECK(get(port, "/main").ends_with("at home"));
        CHECK(get(port, "/light").ends_with("at home"));
        app.stop();
    }};
    loop();
    visitor.join();
}

void embedding() {
    sluice::settings given = on_a_free_port();
    given.set("server.io_threads", 0);
    sluice::app polled{given};
    visit(polled, [&] {
        while (polled.poll()) {
            std::this_thread::yield();
        }
    });

    boost::asio::io_context io;
    sluice::app hosted{given, {.asio = &io}};
    visit(hosted, [&] { io.run(); });
}

}  // namespace

int main() {
    streamed_bodies();
    websockets();
    life();
    embedding();
}
