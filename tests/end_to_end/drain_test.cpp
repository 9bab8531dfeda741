#include <future>
#include <system_error>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("a stop turns readiness to 503 at once, and serves on until server.drain_delay_ms has passed") {
    test_server server{{{"server.drain_delay_ms", 5000}}, clock_kind::manual};
    server.serve_health();
    server.get("/work", {.executor = "default"}, [] {});
    http_client idle = server.connect();
    CHECK(idle.get("/readyz").status == 200);

    server.stop();
    CHECK(idle.get("/readyz").status == 503);
    server.advance(4999ms);
    CHECK(server.fetch("/healthz").status == 200);
    CHECK(server.fetch("/work").status == 204);
    CHECK(idle.is_quiet());

    wait_until([&] {
        server.clock.advance(1s);
        return server.logged.count("stopping") == 1;
    });
    CHECK(idle.closed_by_server());
    server.wait();
}

TEST_CASE("a drain accepts no connection, and finishes queued work as well as running work") {
    test_server server{{one_worker}, clock_kind::manual};
    worker_hold hold{server};
    server.get("/work", {.executor = "default"}, [] {});
    server.get("/steps", [&]() -> task<> {
        co_await server.executor().run([] {});
        co_await server.executor().run([] {});
    });
    http_client idle = server.connect();
    hold.take();
    http_client queued = server.begin("/work");
    http_client stepping = server.begin("/steps");

    server.stop();
    CHECK(idle.closed_by_server());
    CHECK_THROWS_AS(static_cast<void>(server.connect()), std::system_error);
    hold.release();
    CHECK(queued.read().status == 204);
    CHECK(stepping.read().status == 204);
    server.wait();
    CHECK(server.logged.count("cancelled") == 0);
}

TEST_CASE("at the end of the grace period queued work is cancelled, and running work is told why") {
    std::promise<stop_reason> reason;
    test_server server{{one_worker, {"server.drain_grace_ms", 3000}}, clock_kind::manual};
    gate& begun = server.make_gate();
    gate& end = server.make_gate();
    begun.open();
    server.get("/slow", {.executor = "default", .priority = priority::high}, [&](const request& req) {
        begun.pass();
        wait_for_stop(req.stop_token());
        reason.set_value(req.stop_reason());
        end.pass();
    });
    server.get("/work", {.executor = "default"}, [] {});
    http_client idle = server.connect();
    const http_client running = server.begin("/slow");
    begun.wait_for_arrivals(1);
    const http_client queued = server.begin("/work");

    server.stop();
    CHECK(idle.closed_by_server());
    server.clock.advance(3s);
    CHECK(reason.get_future().get() == stop_reason::shutdown);
    wait_until([&] { return server.jobs("cancelled") == 1; });
    end.open();
    server.wait();
    CHECK(server.jobs("ran") == 1);
    CHECK(server.logged.count("server.drain_grace_ms") == 1);
}

}  // namespace
}  // namespace sluice::testing
