#include "websocket_client.hpp"

namespace sluice::testing {
namespace {

std::string with_replaced(std::string text, std::string_view old, std::string_view replacement) {
    return text.replace(text.find(old), old.size(), replacement);
}

TEST_CASE("a handshake gets its proof, and frames sent along with it count") {
    test_server server;
    serve_websocket(server, echo_messages);
    websocket_client client{server, "/ws", {}, frame(text_frame, "early")};
    CHECK(client.accepted.header("Sec-WebSocket-Accept") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    CHECK(client.accepted.header("Connection") == "Upgrade");
    CHECK(client.accepted.header("Content-Length").empty());
    CHECK(client.hear() == "early");
}

TEST_CASE("a bad handshake is refused with its cause") {
    test_server server;
    serve_websocket(server, echo_messages);
    CHECK(server.fetch("/ws").mentions("only a WebSocket handshake"));
    CHECK(server.exchange(with_replaced(handshake("/ws"), "HTTP/1.1", "HTTP/1.0")).status == 400);
    CHECK(server.exchange(with_replaced(handshake("/ws"), "ZQ==", "")).mentions("Sec-WebSocket-Key"));
    const http_response outdated =
        server.exchange(with_replaced(handshake("/ws"), "Version: 13", "Version: 8"));
    CHECK(outdated.status == 426);
    CHECK(outdated.header("Sec-WebSocket-Version") == "13");
}

TEST_CASE("pages may connect from the server's own host and from the listed origins") {
    test_server server;
    serve_websocket(server, echo_messages, {.origins = {"https://friend.test"}});
    const auto status_for = [&](const std::string& origin) {
        http_client client = server.connect();
        client.send(with_replaced(handshake("/ws", "Origin: " + origin + "\r\n"), "Host: localhost",
                                  "Host: own.test:81"));
        return client.read_head().status;
    };
    CHECK(status_for("http://own.test:81") == 101);
    CHECK(status_for("https://Friend.test") == 101);
    for (const char* other :
         {"http://own.test", "http://friend.test", "https://friend.test.other.test", "null"}) {
        CHECK(status_for(other) == 403);
    }
}

TEST_CASE("the server's preference chooses the subprotocol") {
    test_server server;
    serve_websocket(server, [](websocket_session ws) -> task<> { co_await ws.send(ws.subprotocol()); },
                    {.subprotocols = {"v2", "v1"}});
    websocket_client both{server, "/ws", "Sec-WebSocket-Protocol: v1\r\nSec-WebSocket-Protocol: v3 , v2\r\n"};
    CHECK(both.accepted.header("Sec-WebSocket-Protocol") == "v2");
    CHECK(both.hear() == "v2");
    websocket_client neither{server, "/ws", "Sec-WebSocket-Protocol: v20\r\n"};
    CHECK(neither.accepted.header("Sec-WebSocket-Protocol").empty());
    CHECK(neither.hear().empty());
}

TEST_CASE("middleware runs before a WebSocket opens, and the request outlives the handshake") {
    test_server server;
    server.use(request_id());
    server.use(bearer_auth({.tokens = {{"ada", "secret"}}}));
    const auto greet = [](const request& req) {
        return websocket([&req](websocket_session ws) -> task<> {
            co_await ws.receive();
            co_await ws.send(req.param("name"));
        });
    };
    server.get("/light/{name}", greet);
    server.get("/heavy/{name}", {.executor = "default"}, greet);
    for (const char* target : {"/light/ada", "/heavy/ada"}) {
        CHECK(server.exchange(handshake(target)).status == 401);
        websocket_client client{server, target, "Authorization: Bearer secret\r\n"};
        CHECK(!client.accepted.header("X-Request-Id").empty());
        CHECK(client.ask(std::string(1000, 'x')) == "ada");
    }
}

}  // namespace
}  // namespace sluice::testing
