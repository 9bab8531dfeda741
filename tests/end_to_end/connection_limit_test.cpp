#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("at a limit on connections the longest idle one makes room, and else the new one is refused") {
    for (const char* limit : {"limits.connections", "limits.connections_per_client"}) {
        INFO(limit);
        test_server server{{{limit, 2}}, clock_kind::manual};
        gate& held = server.make_gate();
        server.get("/held", {.executor = "default"}, held.task());
        http_client older = server.connect();
        CHECK(older.get("/hello").status == 200);
        http_client newer = server.connect();
        CHECK(newer.get("/hello").status == 200);

        http_client third = server.connect();
        CHECK(third.get("/hello").status == 200);
        CHECK(older.closed_by_server());
        CHECK(server.logged.count("it is idle") == 1);

        newer.send(request_text("GET", "/held"));
        third.send(request_text("GET", "/held"));
        held.wait_for_arrivals(2);
        const http_response refused = server.fetch("/hello");
        expect_busy(refused, limit);
        CHECK(refused.header("Refusal-Reason") == "connections");
        held.open();
        CHECK(newer.read().status == 204);
        CHECK(third.read().status == 204);
    }
}

TEST_CASE("an idle connection on another I/O thread makes room too") {
    test_server server{{{"limits.connections", 1}, {"server.io_threads", 2}}};
    http_client idle = server.connect();
    CHECK(idle.get("/hello").status == 200);
    CHECK(server.fetch("/hello").status == 200);
    CHECK(idle.closed_by_server());
}

TEST_CASE("waiting heavy requests leave some connections for light ones") {
    test_server server{{one_worker, {"limits.connections", 32}}, clock_kind::manual};
    worker_hold hold{server};
    server.get("/work", {.executor = "default"}, [] {});
    hold.take();
    std::vector<http_client> waiting;
    while (waiting.size() < 27) {
        waiting.emplace_back(server.connect()).send(request_text("GET", "/work"));
        wait_until([&] { return server.executor().waiting() == waiting.size(); });
    }
    const http_response refused = server.fetch("/work");
    expect_busy(refused, "limits.connections");
    CHECK(refused.header("Connection") == "close");
    CHECK(server.fetch("/hello").status == 200);
}

TEST_CASE("each reason for closing a connection is logged once in ten seconds") {
    test_server server{{}, clock_kind::manual};
    for (int count = 0; count < 3; ++count) {
        CHECK(server.exchange("GET / HTTP/1.1\r\nBad Name: 1\r\n\r\n").status == 400);
    }
    CHECK(server.logged.count("closing a connection from 127.0.0.1: the request is malformed") == 1);
    server.advance(10s);
    CHECK(server.exchange("GET / HTTP/1.1\r\nBad Name: 1\r\n\r\n").status == 400);
    CHECK(server.logged.count("2 earlier ones were not logged") == 1);
}

}  // namespace
}  // namespace sluice::testing
