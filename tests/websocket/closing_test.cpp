#include <future>

#include "websocket_client.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("the handler gets what came before the client's close, and then its code and reason") {
    std::promise<std::string> seen;
    test_server server;
    serve_websocket(server, [&](websocket_session ws) -> task<> {
        const std::optional<websocket_message> last = co_await ws.receive();
        co_await ws.receive();
        const websocket_close why = ws.closed().value_or(websocket_close{});
        seen.set_value(last.value_or("nothing").data() + " " + std::to_string(why.code) + " " + why.reason);
    });
    websocket_client client{server};
    client.send(frame(text_frame, "last") + frame(close_frame, big_endian(4000, 2) + "bye"));
    CHECK(client.hear_close() == 4000);
    CHECK(client.closed_by_server());
    CHECK(seen.get_future().get() == "last 4000 bye");
}

TEST_CASE("the way a handler ends chooses the code, behind what it sent") {
    test_server server;
    serve_websocket(server, [](websocket_session ws) -> task<> {
        const std::string way = (co_await ws.receive()).value_or("").data();
        co_await ws.send("first");
        if (way == "overloaded") {
            throw overloaded{"full"};
        }
        if (way == "unsendable code") {
            ws.close(websocket_close::lost);
        }
    });
    for (const auto& [way, code] :
         {std::pair{"return", 1000U}, {"overloaded", 1013U}, {"unsendable code", 1011U}}) {
        websocket_client client{server};
        CHECK(client.ask(way) == "first");
        CHECK(client.hear_close() == code);
        client.send(frame(close_frame, ""));
        CHECK(client.closed_by_server());
    }
    CHECK(server.logged.count("cannot be closed with 1006") == 1);
}

TEST_CASE("a long reason is cut between characters, and a client that never answers the close is dropped") {
    test_server server{{}, clock_kind::manual};
    serve_websocket(server, [](websocket_session ws) -> task<> {
        ws.close(4001, std::string(122, 'x') + "é");
        co_return;
    });
    websocket_client client{server};
    CHECK(client.hear(close_frame) == big_endian(4001, 2) + std::string(122, 'x'));
    server.advance(4999ms);
    CHECK(client.is_quiet());
    server.advance(1ms);
    CHECK(client.closed_by_server());
}

TEST_CASE("a silent client is pinged and then closed, while one that answers stays") {
    test_server server{{}, clock_kind::manual};
    serve_websocket(server, echo_messages, {.ping_interval = 100s, .idle_timeout = 150s});
    websocket_client silent{server};
    websocket_client lively{server};
    server.advance(99s);
    CHECK(silent.is_quiet());
    server.advance(1s);
    CHECK(silent.hear(ping_frame).empty());
    lively.send(frame(pong_frame, lively.hear(ping_frame)));
    server.advance(50s);
    CHECK(silent.hear_close() == websocket_close::going_away);
    CHECK(lively.ask("here") == "here");
}

TEST_CASE("a client that leaves stops the handler's running step") {
    std::promise<void> stopped;
    test_server server;
    gate& begun = server.make_gate();
    begun.open();
    serve_websocket(server, [&](websocket_session) -> task<> {
        co_await server.executor().run([&](const std::stop_token& stop) {
            begun.pass();
            wait_for_stop(stop);
            stopped.set_value();
        });
    });
    websocket_client client{server};
    begun.wait_for_arrivals(1);
    SUBCASE("by a reset") {
        client.reset();
    }
    SUBCASE("by closing its socket") {
        client.close();
    }
    SUBCASE("by a close frame") {
        client.send(frame(close_frame, ""));
    }
    CHECK(stopped.get_future().wait_for(60s) == std::future_status::ready);
}

TEST_CASE("a drain closes each WebSocket in order") {
    test_server server{{}, clock_kind::manual};
    serve_websocket(server, echo_messages);
    websocket_client client{server};
    CHECK(client.ask("open") == "open");
    server.stop();
    CHECK(client.hear_close() == websocket_close::going_away);
    client.send(frame(close_frame, ""));
    CHECK(client.closed_by_server());
    client.close();
    server.wait();
    CHECK(server.logged.count("server.drain_grace_ms") == 0);
}

}  // namespace
}  // namespace sluice::testing
