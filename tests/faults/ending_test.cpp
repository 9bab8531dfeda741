#include <atomic>
#include <future>
#include <thread>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// Runs jobs where they are submitted, and takes its time to start.
class slow_to_start final : public backend {
public:
    explicit slow_to_start(gate& starting) : starting_{&starting} {}
    void start() override { starting_->pass(); }
    void submit(ticket work) override { work(); }
    std::size_t concurrency() const noexcept override { return 1; }

private:
    gate* starting_;
};

TEST_CASE("a stop in the middle of the start returns at once, and ends the server") {
    test_server server{{{"executors.default.backend", "slow"}}};
    gate& starting = server.make_gate();
    server.backends().add("slow",
                          [&](const backend_setup&) { return std::make_unique<slow_to_start>(starting); });
    auto started = std::async(std::launch::async, [&] { server.start(); });
    starting.wait_for_arrivals(1);

    auto stopped = std::async(std::launch::async, [&] { server.stop(); });
    CHECK(stopped.wait_for(20s) == std::future_status::ready);
    starting.open();
    started.get();
    server.wait();
    CHECK_THROWS_AS(static_cast<void>(server.connect()), std::system_error);
}

TEST_CASE("a stop before the start, or from a start hook, ends the server") {
    test_server server;
    SUBCASE("before") {
        server.stop();
    }
    SUBCASE("from a hook") {
        server.on_start([&] { server.stop(); });
    }
    server.start();
    server.wait();
    CHECK_FALSE(server.poll());
    CHECK_THROWS_AS(server.on_start([] {}), std::logic_error);
}

TEST_CASE("destroying an app finishes every kind of work that is in flight") {
    const captured_log logged;
    gate work;
    topic<event> news;
    auto server = std::make_unique<app>(test_settings({one_worker}), app_options{.log = logged.logger()});
    executor& workers = server->executor();
    server->get("/heavy", {.executor = "default"}, work.task());
    server->get("/step", [&]() -> task<> { co_await workers.run([] {}); });
    server->post("/upload", [](const request& req) { return req.body(); });
    server->get("/news",
                [&] { return event_stream([feed = news.subscribe()]() mutable { return feed.next(); }); });
    server->start();

    const auto begin = [port = server->port()](const std::string& bytes) {
        http_client client{port};
        client.send(bytes);
        return client;
    };
    http_client running = begin(request_text("GET", "/heavy"));
    work.wait_for_arrivals(1);
    http_client queued = begin(request_text("GET", "/heavy"));
    http_client stepping = begin(request_text("GET", "/step"));
    http_client uploading =
        begin(request_text("POST", "/upload", "Content-Length: 4\r\nExpect: 100-continue\r\n"));
    http_client listening = begin(request_text("GET", "/news"));
    REQUIRE(uploading.read().status == 100);
    REQUIRE(listening.read_head().status == 200);
    wait_until([&] { return workers.waiting() == 2; });

    const std::jthread destroyer{[&] { server.reset(); }};
    CHECK(listening.read_to_end().ends_with("0\r\n\r\n"));
    CHECK(uploading.exchange("rest").body == "rest");
    work.open();
    for (http_client* const client : {&running, &queued, &stepping}) {
        CHECK(client->read().status == 204);
    }
    CHECK(logged.count("cancelled") == 0);
}

TEST_CASE("a handler that never returns, on whichever thread, delays the end only by the grace period") {
    route_options where;
    SUBCASE("on a worker") {
        where.executor = "default";
    }
    SUBCASE("on the I/O thread") {}

    const captured_log logged;
    async::manual_clock clock;
    gate stuck;
    std::atomic<bool> freed{false};
    {
        // Its hold on the log is the last that an app gives up.
        const std::shared_ptr<spdlog::logger> log{logged.logger().get(),
                                                  [&freed](spdlog::logger*) { freed = true; }};
        app server{test_settings({{"server.drain_grace_ms", 3000}}), {.log = log, .clock = &clock}};
        server.get("/stuck", where, stuck.task());
        server.start();
        http_client client{server.port()};
        client.send(request_text("GET", "/stuck"));
        stuck.wait_for_arrivals(1);

        server.stop();
        logged.wait_for("stopping");
        wait_until([&] {
            clock.advance(1s);
            return logged.count("is left running") == 1;
        });
        server.wait();
        CHECK(logged.count("server.drain_grace_ms") == 1);
    }

    CHECK_FALSE(freed.load());
    stuck.open();
    wait_until([&] { return freed.load(); });
}

TEST_CASE("destroying an app does not wait for a handler that ignores its stop token") {
    const captured_log logged;
    gate work;
    {
        app server{test_settings({{"server.drain_grace_ms", 0}}), {.log = logged.logger()}};
        server.get("/stuck", {.executor = "default"}, work.task());
        server.start();
        http_client client{server.port()};
        client.send(request_text("GET", "/stuck"));
        work.wait_for_arrivals(1);
    }
    CHECK(logged.count("ignores its stop token") == 1);

    // Once the handler returns, all that the app left behind is freed, and its hold on the log last.
    const std::weak_ptr log = logged.logger();
    CHECK(log.use_count() > 1);
    work.open();
    wait_until([&] { return log.use_count() == 1; });
}

}  // namespace
}  // namespace sluice::testing
