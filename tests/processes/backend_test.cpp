// A handler in a worker process can do what one on a thread can.

#include <fmt/format.h>

#include <sluice/sluice.hpp>

#include "processes/isolated_server.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("a request reaches a worker process whole, and so does its answer") {
    isolated_server server;
    CHECK(server.worker() != ::getpid());
    const http_response answer =
        server.exchange(request_text("PUT", "/parts/J%C3%B6rg?n=5", "X-Mood: fine\r\n", "body"));
    CHECK(answer.status == 201);
    CHECK(answer.body == "hello Jörg 5 acme fine 127.0.0.1 process true");
    CHECK(answer.header("X-Body") == "body");
    CHECK(server.fetch("/port").body == std::to_string(server.port()));
}

TEST_CASE("a worker process fills the server's cache, and its removals come before its answer") {
    isolated_server server{{one_worker}};
    http_client client = server.connect();
    CHECK(client.post("/kept/1", "").body == "run 1 of 0");
    CHECK(client.post("/kept/2", std::string(5'000'000, 'x')).body == "run 2 of 5000000");
    CHECK(client.post("/kept/1", "").body == "run 1 of 0");
    CHECK(client.exchange(request_text("DELETE", "/kept/1")).status == 204);
    CHECK(client.post("/kept/1", "").body == "run 3 of 0");
    CHECK(client.post("/kept/2", std::string(5'000'000, 'x')).body == "run 2 of 5000000");
    CHECK(client.exchange(request_text("DELETE", "/kept/0")).status == 204);
    CHECK(client.post("/kept/1", "").body == "run 4 of 0");
}

TEST_CASE("the server makes the error page for a worker's problem") {
    isolated_server server{{one_worker}};
    const pid_t worker = server.worker();
    const http_response invalid = server.exchange(request_text("PUT", "/parts/x?n=five"));
    CHECK(invalid.status == 400);
    CHECK(invalid.body == fmt::format("page of {}: 1 errors", ::getpid()));
    CHECK(server.fetch("/throw").status == 500);
    CHECK(server.worker() == worker);
}

TEST_CASE("bodies of any size cross in both directions") {
    const temporary_folder folder;
    isolated_server server{{{"test.folder", folder.path()}, {"limits.body_memory_bytes", 500'000}}};
    std::string body;
    for (const std::size_t size : {0U, 1U, 16'384U, 400'000U, 3'000'000U}) {
        while (body.size() < size) {
            body += std::to_string(body.size());
        }
        CHECK((server.connect().post("/mirror", body).body == body));
        CHECK(server.connect().post("/count", body).body == std::to_string(body.size()));
    }
    folder.write("data.bin", body);
    CHECK((server.fetch("/file").body == body));
    CHECK((server.connect().get("/file", "Range: bytes=1000-199999\r\n").body == body.substr(1000, 199'000)));
}

TEST_CASE("a worker's streams arrive whole, or visibly cut off") {
    isolated_server server;
    for (const std::string route : streaming_routes) {
        CAPTURE(route);
        CHECK(server.fetch(route + "200").body.size() == 200 * line_bytes);
        http_client client = server.begin(route + "3", "HEAD");
        CHECK(client.read_head().status == 200);
        CHECK_THROWS(client.get(route + "3?fails"));
    }
    server.logged.wait_for("no more lines", 3);
}

TEST_CASE("a piece is sent before the next is made") {
    isolated_server server;
    const remote_gate gate;
    for (const std::string route : streaming_routes) {
        http_client client = server.begin(route + "4" + gate.query());
        const remote_gate::visitor last = gate.await_visitor();
        CHECK(client.read_head().status == 200);
        CHECK(client.read_bytes(3 * line_bytes).find(std::to_string(last.pid)) != std::string::npos);
    }
}

TEST_CASE("a slow reader holds its producer back, and holds no worker") {
    isolated_server server{{one_worker}};
    http_client slow = server.begin("/lines/1000000");
    CHECK(slow.read_head().status == 200);
    CHECK(server.worker() != ::getpid());
    CHECK(server.metric("lines_total") < 10'000);
}

TEST_CASE("more streams than there can be processes all go on") {
    isolated_server server{{one_worker}};
    std::deque<http_client> readers;
    while (readers.size() < 7) {
        readers.push_back(server.begin("/lines/1000"));
        wait_until([&] { return !readers.back().is_quiet(); });
    }
    for (http_client& each : readers) {
        CHECK(each.read().body.size() == 1000 * line_bytes);
    }
    CHECK(server.metric(R"(sluice_executor_processes{executor="default"})") <= 5);
}

TEST_CASE("a stream outlasts a change of backend") {
    isolated_server server{{one_worker}};
    const pid_t worker = server.worker();
    http_client reader = server.begin("/lines/1000");
    wait_until([&] { return !reader.is_quiet(); });
    server.reload_with({{"executors.default.backend", "priority"}});
    CHECK(server.worker() == ::getpid());
    CHECK(reader.read().body.size() == 1000 * line_bytes);
    wait_until([&] { return has_ended(worker); });
    server.reload_with({});
    CHECK(server.worker() != ::getpid());
}

TEST_CASE("the server has the metrics and the spans of its workers") {
    isolated_server server;
    server.fetch("/measured");
    CHECK(server.fetch("/measured").header("Server-Timing").find("decoding") != std::string::npos);
    CHECK(server.metric(R"(pictures_total{kind="png"})") == 4);
    CHECK(server.metric("level") == 7);
    CHECK(server.metric("sum") == 2);
    CHECK(server.metric(R"(sizes_bucket{le="1"})") == 0);
    CHECK(server.metric(R"(sizes_bucket{le="10"})") == 2);
    CHECK(server.metric("sizes_sum") == 10);
}

TEST_CASE("a reload reaches the present workers, and their successors") {
    isolated_server server{{one_worker}};
    const pid_t worker = server.worker();
    server.reload_with({{"live.greeting", "ahoy"}});
    CHECK(server.exchange(request_text("PUT", "/parts/x")).body.starts_with("ahoy"));
    CHECK(server.worker() == worker);
    CHECK(server.fetch("/crash/abort").status == 500);
    CHECK(server.exchange(request_text("PUT", "/parts/x")).body.starts_with("ahoy"));
}

TEST_CASE("a new worker has the secret that the server has read") {
    const temporary_folder folder;
    folder.write("secret", "first\n");
    isolated_server server{{one_worker, {"test.secret_file", folder / "secret"}}};
    server.start();
    std::filesystem::remove(folder / "secret");
    CHECK(server.fetch("/crash/abort").status == 500);
    CHECK(server.fetch("/secret").body == "first");
}

TEST_CASE("a producer's step takes one of the executor's workers") {
    isolated_server server{{one_worker}};
    const remote_gate gate;
    const http_client reader = server.begin("/stepped-lines/1" + gate.query());
    std::optional<remote_gate::visitor> step = gate.await_visitor();
    http_client next = server.begin("/held");
    CHECK(server.executor().waiting() == 1);
    step.reset();
    CHECK(next.read().status == 200);
}

TEST_CASE("a step runs in the worker that awaits it, and cannot be sent to one") {
    isolated_server server{{one_worker}};
    CHECK(server.fetch("/own-step").body == std::to_string(server.worker()));
    CHECK(server.fetch("/light-step").status == 500);
    CHECK(server.logged.count("a closure cannot travel") == 1);
}

TEST_CASE("what cannot cross a process fails the start") {
    struct local {};
    isolated_server server;
    server.every(1s, "default", [] {});
    server.get("/local", {.executor = "default"}, [](attached<local>) {});
    try {
        server.start();
        FAIL("it has started");
    } catch (const config_error& mistake) {
        for (const char* part : {"a periodic job", "GET /local", "to_bytes"}) {
            CHECK_MESSAGE(std::string_view{mistake.what()}.find(part) != std::string_view::npos, part);
        }
    }
}

TEST_CASE("a test client runs the handlers on threads") {
    isolated_server server;
    CHECK(test_client{server}.get("/held").body() == std::to_string(::getpid()));
}

TEST_CASE("a worker's call to an upstream has the request's id") {
    test_server other;
    other.start();
    isolated_server server{{{"upstreams.other.url", other.url()}}};
    const http_response answer = server.fetch("/call");
    CHECK(answer.mentions(answer.header("X-Request-Id") + ";"));
    CHECK(answer.header("X-Request-Id") != "");
    CHECK(server.metric(R"(sluice_upstream_attempts_total{outcome="2xx",upstream="other"})") == 1);
}

#if SLUICE_HAS_SQLITE
TEST_CASE("a worker can submit a job, whose progress the server shows") {
    isolated_server server;
    const remote_gate gate;
    CHECK(server.connect().post("/submit", "/nowhere").status == 500);
    const std::string job = server.connect().post("/submit", "/job" + gate.query()).body;
    std::optional<remote_gate::visitor> handler = gate.await_visitor();
    wait_until([&] { return server.fetch(job).mentions("0.25"); });
    const pid_t worker = handler->pid;
    handler.reset();
    CHECK(server.connect().get(job, "Prefer: wait=60\r\n").mentions("succeeded"));
    CHECK(server.fetch(job + "/result").body == std::to_string(worker));
}

TEST_CASE("a job that crashes its worker fails, and is not run again") {
    isolated_server server;
    const std::string job = server.connect().post("/job?crashes", "").header("Location");
    CHECK(server.connect().get(job, "Prefer: wait=60\r\n").mentions("failed"));
    CHECK(server.logged.count("SIGABRT") == 1);
}
#endif

}  // namespace
}  // namespace sluice::testing
