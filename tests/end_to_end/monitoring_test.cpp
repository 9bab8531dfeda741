#include <sluice/async/timer.hpp>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("the monitoring routes are opt-in") {
    test_server server;
    for (const char* target : {"/metrics", "/healthz", "/readyz"}) {
        CHECK(server.fetch(target).status == 404);
    }
}

TEST_CASE("the monitoring routes answer while every worker is busy, and show the application's metrics") {
    test_server server{{one_worker, {"executors.default.max_queue", 0}}};
    worker_hold hold{server};
    server.serve_health();
    server.serve_metrics();
    hold.take();
    server.metrics().counter("shop_orders_total", "Orders.").add(3);

    CHECK(server.fetch("/healthz").status == 200);
    CHECK(server.fetch("/readyz").status == 200);
    const http_response answer = server.fetch("/metrics");
    CHECK(answer.header("Content-Type") == "text/plain; version=0.0.4; charset=utf-8");
    CHECK(answer.mentions("\nsluice_executor_running{executor=\"default\"} 1\n"));
    CHECK(answer.mentions("\nshop_orders_total 3\n"));
}

TEST_CASE("requests are counted by pattern and status over all I/O threads, with no label from a client") {
    test_server server{{{"server.io_threads", 2}}};
    for (const char* target : {"/say/private-1", "/say/private-2?private", "/bytes/private", "/private"}) {
        server.fetch(target);
    }
    server.exchange(request_text("PURGE", "/say/private"));
    server.exchange("private\r\n\r\n");

    const auto count = [&](const std::string& labels) {
        return server.metric("sluice_request_duration_seconds_count{" + labels + "}");
    };
    CHECK(count(R"(method="GET",route="/say/{text}",status="200")") == 2);
    CHECK(count(R"(method="GET",route="/bytes/{count}",status="400")") == 1);
    CHECK(count(R"(method="",route="",status="404")") == 1);
    const std::string text = server.metrics().to_text();
    CHECK(text.find("private") == std::string::npos);
    CHECK(text.find("PURGE") == std::string::npos);
}

TEST_CASE("a heavy request's time shows as queue wait, run time and latency") {
    test_server server{{one_worker}, clock_kind::manual};
    worker_hold hold{server};
    server.post("/work", {.executor = "default"}, [&] { server.clock.advance(250ms); });
    const auto of_executor = [&](const std::string& name) {
        return server.metric("sluice_executor_" + name + R"({executor="default"})");
    };
    hold.take();
    http_client client = server.begin("/work", "POST", std::string(1000, 'x'));
    CHECK(of_executor("queue_length") == 1);
    CHECK(of_executor("queue_bytes") > 1000);
    server.advance(500ms);
    hold.release();
    CHECK(client.read().status == 204);

    CHECK(of_executor("queue_length") == 0);
    CHECK(of_executor("queue_bytes") == 0);
    CHECK(of_executor("running") == 0);
    CHECK(of_executor("queue_wait_seconds_sum") == 0.5);
    CHECK(of_executor("run_seconds_sum") == 0.75);
    const std::string bucket =
        "sluice_request_duration_seconds_bucket{"
        R"(method="POST",route="/work",status="204",le=)";
    CHECK(server.metric(bucket + R"("0.5"})") == 0);
    CHECK(server.metric(bucket + R"("1"})") == 1);
}

TEST_CASE("connections are counted as they come and go") {
    test_server server{{{"server.io_threads", 2}}};
    http_client staying = server.connect();
    http_client leaving = server.connect();
    staying.get("/hello");
    leaving.get("/hello");
    CHECK(server.metric("sluice_connections_open") == 2);
    leaving.close();
    wait_until([&] { return server.metric("sluice_connections_open") == 1; });
    CHECK(server.metric("sluice_connections_accepted_total") == 2);
}

TEST_CASE("a blocked I/O thread shows as loop lag") {
    test_server server{{}, clock_kind::manual};
    server.serve_metrics();
    server.get("/block", [&] { server.clock.advance(2250ms); });
    server.fetch("/block");
    server.settle();
    CHECK(server.metric("sluice_io_loop_lag_seconds_sum") == 2);
}

TEST_CASE("a light handler that blocks is named once a minute, with the cure") {
    test_server server{{}, clock_kind::manual};
    const auto block = [&] { server.clock.advance(80ms); };
    SUBCASE("a plain one") {
        server.get("/block/{id}", block);
    }
    SUBCASE("a coroutine, before it waits") {
        server.get("/block/{id}", [&]() -> task<> {
            block();
            co_await sleep_for(0s);
        });
    }
    SUBCASE("a coroutine, after it has waited") {
        server.get("/block/{id}", [&]() -> task<> {
            co_await sleep_for(0s);
            block();
        });
    }
    server.fetch("/block/1");
    server.fetch("/block/2");
    server.advance(1min);
    CHECK(server.logged.count("GET /block/{id} held its I/O thread for 80 ms") == 1);
    CHECK(server.logged.count(R"({.executor = "default"})") == 1);
    server.fetch("/block/3");
    server.settle();
    CHECK(server.logged.count("held its I/O thread") == 2);
}

TEST_CASE("time spent on a worker, in a wait or on an upload is not blocking") {
    test_server server{{}, clock_kind::manual};
    server.get("/heavy", {.executor = "default"}, [&] { server.clock.advance(1s); });
    server.get("/nap", []() -> task<> { co_await sleep_for(1s); });
    CHECK(server.fetch("/heavy").status == 204);
    http_client napping = server.begin("/nap");
    http_client uploading = server.connect();
    uploading.send(request_text("POST", "/echo", "Content-Length: 1\r\n"));
    server.advance(1s);
    CHECK(napping.read().status == 204);
    CHECK(uploading.exchange("x").body == "x");
    CHECK(server.logged.count("held its I/O thread") == 0);
}

TEST_CASE("readiness names the checks that fail, and one that hangs holds up nothing") {
    std::atomic<int> phase = 0;
    test_server server{{}, clock_kind::manual};
    gate& hung = server.make_gate();
    server.serve_health();
    server.ready_when("model", [&] { return phase != 1; });
    server.ready_when("database", [&] {
        if (phase == 3) {
            hung.pass();
        }
        return phase != 2 ? true : throw std::runtime_error{"wrong password"};
    });
    CHECK_THROWS_AS(server.ready_when("model", [] { return true; }), config_error);
    CHECK(server.fetch("/readyz").body == "ready\nmodel: ok\ndatabase: ok");
    phase = 1;
    CHECK(server.fetch("/readyz").mentions("the check 'model' has failed"));
    phase = 2;
    const http_response failed = server.fetch("/readyz");
    CHECK(failed.status == 503);
    CHECK(!failed.mentions("password"));
    CHECK(server.logged.count("wrong password") == 1);

    phase = 3;
    http_client probe = server.begin("/readyz");
    hung.wait_for_arrivals(1);
    server.advance(5s);
    CHECK(probe.read().mentions("the check 'database' has not answered"));
    hung.open();
    CHECK(server.fetch("/readyz").status == 200);
}

}  // namespace
}  // namespace sluice::testing
