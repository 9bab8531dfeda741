#include <system_error>

#include <sluice/async/timer.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

struct timed_server : test_server {
    timed_server()
        : test_server{{{"limits.header_timeout_ms", 20'000},
                       {"limits.body_timeout_ms", 40'000},
                       {"limits.idle_timeout_ms", 60'000}},
                      clock_kind::manual} {}
};

TEST_CASE("a head that trickles gets 408, counted from its first byte") {
    timed_server server;
    http_client client = server.connect();
    client.get("/hello");
    server.advance(50s);
    for (const char* piece : {"GET /hel", "lo HTTP/1.1\r\n", "Host: a"}) {
        client.send(piece);
        server.advance(6s);
        CHECK(client.is_quiet());
    }
    server.advance(4s);
    CHECK(expect_refusal(client, 408).mentions("limits.header_timeout_ms"));
}

TEST_CASE("each pipelined head has a time of its own") {
    timed_server server;
    http_client client = server.connect();
    client.send("GET /hel");
    for (int count = 0; count < 3; ++count) {
        server.advance(15s);
        CHECK(client.exchange("lo HTTP/1.1\r\nHost: a\r\n\r\nGET /hel").status == 200);
    }
}

TEST_CASE("a body gets 408 only when it stops making progress") {
    timed_server server;
    http_client client = server.connect();
    client.send(request_text("POST", "/echo", "Content-Length: 10\r\n"));
    for (int count = 0; count < 3; ++count) {
        client.send("a");
        server.advance(38s);
        CHECK(client.is_quiet());
    }
    server.advance(4s);
    CHECK(expect_refusal(client, 408).mentions("limits.body_timeout_ms"));
}

TEST_CASE("an idle connection is closed without a word, counted from its last answer") {
    timed_server server;
    http_client client = server.connect();
    for (int count = 0; count < 3; ++count) {
        CHECK(client.get("/hello").status == 200);
        server.advance(58s);
    }
    CHECK(client.is_quiet());
    server.advance(4s);
    CHECK(client.closed_by_server());
}

TEST_CASE("a connection that never sends is closed") {
    timed_server server;
    http_client client = server.connect();
    server.advance(62s);
    CHECK(client.closed_by_server());
}

TEST_CASE("an answer is abandoned only when the client stops reading it") {
    constexpr std::size_t portion = 8'000'000;
    timed_server server;
    http_client client = server.connect();
    client.send(request_text("GET", "/bytes/" + std::to_string(6 * portion)));
    client.read_head();
    for (int count = 0; count < 2; ++count) {
        server.advance(38s);
        CHECK_NOTHROW(client.read_bytes(portion));
    }
    // The first may only find that the socket took a little more.
    server.advance(42s);
    server.advance(42s);
    CHECK_THROWS(client.read_bytes(4 * portion));
}

TEST_CASE("no timeout runs while a handler works") {
    timed_server server;
    gate& work = server.make_gate();
    server.get("/heavy", {.executor = "default"}, work.task());
    server.get("/sleep", []() -> task<> { co_await async::sleep_for(500s); });
    http_client heavy = server.connect();
    http_client sleeping = server.connect();
    heavy.send(request_text("GET", "/heavy") + "GET /hello HTT");
    sleeping.send(request_text("GET", "/sleep"));
    server.advance(499s);
    CHECK(heavy.is_quiet());
    CHECK(sleeping.is_quiet());

    server.advance(2s);
    work.open();
    CHECK(sleeping.read().status == 204);
    CHECK(heavy.read().status == 204);
    CHECK(heavy.exchange("P/1.1\r\nHost: a\r\n\r\n").body == "hello");
}

TEST_CASE("a lingering close ends even if the client keeps sending") {
    timed_server server;
    http_client client = server.connect();
    client.send("\1");
    expect_refusal(client, 400);
    const auto send_for = [&](int seconds) {
        for (int count = 0; count < seconds; ++count) {
            client.send("more");
            server.advance(1s);
        }
    };
    CHECK_THROWS_AS(send_for(65), std::system_error);
}

TEST_CASE("timeouts run on the real clock too") {
    test_server server{{{"limits.header_timeout_ms", 20}}};
    http_client client = server.connect();
    client.send("GET");
    expect_refusal(client, 408);
}

}  // namespace
}  // namespace sluice::testing
