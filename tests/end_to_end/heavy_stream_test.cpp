#include <atomic>

#include <sluice/middleware/access_log.hpp>
#include <sluice/server/http/stream.hpp>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

using chunk = std::optional<std::string>;

TEST_CASE("a stream's cheap chunks do not each wait for a turn") {
    test_server server{{one_worker}};
    server.get("/many", {.executor = "default"}, [] {
        return stream([count = 0]() mutable { return ++count <= 1000 ? chunk{"x"} : chunk{}; });
    });
    CHECK(server.fetch("/many").body.size() == 1000);
    CHECK(server.jobs("ran") < 100);
}

TEST_CASE("a reader that has stopped holds no worker") {
    test_server server{{one_worker}};
    server.get("/endless", {.executor = "default"},
               [] { return stream([] { return chunk{std::string(50'000, 'x')}; }); });
    server.get("/work", {.executor = "default"}, [] {});
    http_client stalled = server.begin("/endless");
    CHECK(stalled.read_head().status == 200);
    CHECK(server.fetch("/work").status == 204);
}

TEST_CASE("a chunk that takes too long cuts the stream off, which reaches the metrics and the logs") {
    captured_log access;
    test_server server{{}, clock_kind::manual};
    gate& stuck = server.make_gate();
    server.use(access_log({.write = [&access](std::string_view line) {
        async::logger{access.logger()}.info(std::string{line});
    }}));
    server.get("/slow", {.executor = "default", .chunk_timeout = 100ms}, [&] {
        return stream([wait = stuck.task(), count = 0]() mutable {
            if (++count > 1) {
                wait();
            }
            return chunk{"first"};
        });
    });
    http_client client = server.begin("/slow");
    client.read_head();
    CHECK(client.read_bytes(10) == "5\r\nfirst\r\n");
    stuck.wait_for_arrivals(1);
    server.advance(100ms);
    CHECK_THROWS(client.read_bytes(1));
    stuck.open();
    access.wait_for("target=/slow status=200 bytes=5 ms=100.000 stream=failed");
    server.logged.wait_for("chunk_timeout");
    CHECK(server.metric(R"(sluice_stream_duration_seconds_sum{outcome="failed",route="/slow"})") ==
          doctest::Approx(0.1));
}

TEST_CASE("a chunk's time in the queue does not count against chunk_timeout") {
    test_server server{{one_worker}, clock_kind::manual};
    gate& busy = server.make_gate();
    server.get("/busy", {.executor = "default"}, busy.task());
    server.get("/tokens", {.chunk_timeout = 100ms}, [&workers = server.executor()] {
        return stream([&workers, count = 0]() mutable -> task<chunk> {
            const auto step = [&count] { return ++count > 1 ? chunk{} : chunk{"token"}; };
            co_return co_await workers.run(step);
        });
    });
    const http_client other = server.begin("/busy");
    busy.wait_for_arrivals(1);
    http_client client = server.begin("/tokens");
    server.advance(300ms);
    busy.open();
    client.read_head();
    CHECK(client.read_bytes(15) == "5\r\ntoken\r\n0\r\n\r\n");
}

TEST_CASE("a stream ends at its chunk_timeout although its step goes on, and the connection serves more") {
    test_server server{{}, clock_kind::manual};
    gate& stuck = server.make_gate();
    server.get("/tokens", {.chunk_timeout = 100ms}, [&] {
        return event_stream([&]() -> task<std::optional<event>> {
            co_await server.executor().run(stuck.task());
            co_return std::nullopt;
        });
    });
    http_client client = server.begin("/tokens");
    stuck.wait_for_arrivals(1);
    server.advance(100ms);
    const http_response answer = client.read();
    CHECK(answer.body.starts_with("event: error\n"));
    CHECK(answer.mentions("chunk_timeout"));
    CHECK(client.get("/hello").body == "hello");
    stuck.open();
    CHECK(client.get("/hello").body == "hello");
}

TEST_CASE("an event stream that fails ends with an error event, in the form of the error page") {
    test_server server;
    server.on_problem(
        [](const problem& error, const request&) { return "sorry:" + std::string{error.detail()}; });
    const auto failing = [](path<"how"> how) {
        return event_stream([is_meant = *how == "meant", count = 0]() mutable -> std::optional<event> {
            if (++count > 1) {
                is_meant ? throw problem{status::conflict, "too long"} : throw std::runtime_error{"secret"};
            }
            return event{"one"};
        });
    };
    server.get("/light/{how}", failing);
    server.get("/heavy/{how}", {.executor = "default"}, failing);
    for (const std::string route : {"/light", "/heavy"}) {
        CHECK(server.fetch(route + "/meant").body == "data: one\n\nevent: error\ndata: sorry:too long\n\n");
        CHECK(server.fetch(route + "/bug").body == "data: one\n\nevent: error\ndata: sorry:\n\n");
    }
    CHECK(server.logged.count("secret") == 2);
}

}  // namespace
}  // namespace sluice::testing
