#include <sluice/async/timer.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

http_response poll_for_answer(app& server, http_client& client) {
    wait_until([&] { return server.poll() && !client.is_quiet(); });
    return client.read();
}

TEST_CASE("routes on the executor main run inside poll(), and wait for it within their bounds") {
    test_server server{{{"executors.main.max_queue", 0}}};
    server.get("/thread", {.executor = "main"}, own_thread_name);
    CHECK_FALSE(server.poll());
    http_client client = server.begin("/thread");
    expect_busy(server.fetch("/thread"), "executors.main.max_queue");
    CHECK(client.is_quiet());

    CHECK(server.poll());
    CHECK(client.read().body == own_thread_name());
    server.stop();
    wait_until([&] { return !server.poll(); });
}

TEST_CASE("a handler can await a step on the main thread, without having asked for it before the start") {
    test_server server;
    server.get("/thread", [&]() -> task<std::string> {
        co_return co_await server.executor("main").run(own_thread_name);
    });
    http_client client = server.begin("/thread");
    CHECK(poll_for_answer(server, client).body == own_thread_name());
}

TEST_CASE("a coroutine on the executor main does not hold poll() while it waits") {
    test_server server{{}, clock_kind::manual};
    server.get("/nap", {.executor = "main"}, []() -> task<std::string> {
        co_await sleep_for(1s);
        co_return own_thread_name();
    });
    http_client client = server.begin("/nap");
    CHECK(server.poll());
    server.advance(1s);
    CHECK(client.is_quiet());
    CHECK(poll_for_answer(server, client).body == own_thread_name());
}

TEST_CASE("wait() finishes the work that is waiting for the main thread") {
    test_server server;
    server.get("/thread", {.executor = "main"}, own_thread_name);
    http_client client = server.begin("/thread");
    server.stop();
    server.wait();
    CHECK(client.read().body == own_thread_name());
}

TEST_CASE("with server.io_threads = 0, poll() does the I/O and the stop") {
    test_server server{{{"server.io_threads", 0}, one_worker}};
    server.get("/light", own_thread_name);
    server.get("/main", {.executor = "main"}, own_thread_name);
    server.get("/heavy", {.executor = "default"}, own_thread_name);
    http_client client = server.connect();
    const auto thread_of = [&](const char* target) {
        client.send(request_text("GET", target));
        CHECK(client.is_quiet());
        return poll_for_answer(server, client).body;
    };
    CHECK(thread_of("/light") == own_thread_name());
    CHECK(thread_of("/main") == own_thread_name());
    CHECK(thread_of("/heavy") == "default-0");

    server.stop();
    wait_until([&] { return !server.poll(); });
    CHECK(client.closed_by_server());
}

TEST_CASE("an app that was never polled answers what has arrived as it is destroyed") {
    http_client client;
    {
        test_server server{{{"server.io_threads", 0}}};
        server.start();
        client.connect(server.port());
        client.send(request_text("GET", "/hello"));
    }
    CHECK(client.read().body == "hello");
}

}  // namespace
}  // namespace sluice::testing
