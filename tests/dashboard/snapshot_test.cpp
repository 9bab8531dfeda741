#include <algorithm>

#include "dashboard/watched_server.hpp"
#include "monitoring/dashboard/findings.hpp"

namespace sluice::testing {
namespace {

bool finds(const snapshot& view, std::string_view words) {
    return std::ranges::any_of(view.findings, [words](const snapshot::finding& each) {
        return (each.problem + each.cure).find(words) != std::string::npos;
    });
}

TEST_CASE("a snapshot has an executor's load against its capacity, its clients' shares and the routes") {
    watched_server server{{one_worker}};
    server.get("/work/{ms}",
               {.executor = "default", .client = [](const request& req) { return req.param("ms"); }},
               [&](path<"ms", int> ms) { server.clock.advance(std::chrono::milliseconds{*ms}); });
    server.get("/fail", [] { return response{status::bad_gateway}; });
    for (const char* target : {"/work/300", "/work/100", "/fail", "/say/a", "/say/b", "/say/c"}) {
        server.fetch(target);
    }
    server.clock.advance(600ms);

    const snapshot view = server.snapshot();
    const snapshot::executor_view& pool = view.executors.at(0);
    CHECK(pool.backend == "priority");
    CHECK(pool.rates.load == doctest::Approx(2));
    CHECK(pool.rates.goodput == doctest::Approx(2));
    CHECK(pool.rates.capacity == doctest::Approx(5));
    CHECK(pool.rates.run_ms == doctest::Approx(200));
    CHECK(pool.clients.at(0).share == doctest::Approx(0.75));
    CHECK(view.routes.at(0).name == "GET /say/{text}");
    CHECK(view.routes.at(0).rate == doctest::Approx(3));
    CHECK(view.routes.at(2).errors == doctest::Approx(1));
    CHECK(view.slow_requests.back().parts.back().name == "run");
    CHECK(view.slow_requests.back().parts.back().ms == doctest::Approx(300));
    CHECK_FALSE(view.jobs);
}

TEST_CASE("a slow request is shown with the ids that find it in logs and traces") {
    watched_server server;
    server.group("", request_id(), traceparent()).get("/slow", [&] { server.clock.advance(300ms); });
    const auto answer = server.fetch("/slow");

    const snapshot::notable_request noted = server.snapshot().slow_requests.at(0);
    CHECK(answer.header("X-Request-Id") == noted.request_id);
    CHECK(answer.header("traceparent").substr(3, 32) == noted.trace_id);
}

TEST_CASE(
    "a snapshot has the running jobs and the refusals, and a standing queue is told to get a deadline") {
    watched_server server{{one_worker, {"executors.default.max_queue", 1}}};
    gate& work = server.make_gate();
    server.get("/stuck", {.executor = "default"}, work.task());
    const http_client running = server.begin("/stuck");
    work.wait_for_arrivals(1);
    const http_client waiting = server.begin("/stuck");
    for (int round = 0; round < 2; ++round) {
        CHECK(server.fetch("/stuck").status == 503);
        server.pass();
    }
    const snapshot overloaded = server.snapshot();
    CHECK(finds(overloaded, "executors.default.deadline_ms"));
    CHECK(overloaded.executors.at(0).refusals.contains("refused_queue"));
    CHECK(overloaded.executors.at(0).running.at(0).what == "GET /stuck");
    CHECK(overloaded.refused_requests.at(0).refusal == "The executor's queue was full (max_queue).");
    CHECK(overloaded.refused_requests.at(0).client == "127.0.0.1");
}

TEST_CASE("a route's percentiles are of its answers, however long those take") {
    for (const std::chrono::seconds took : {12s, 40s, 900s}) {
        watched_server server;
        server.get("/report", {.executor = "default", .max_in_flight = 1}, [&] {
            for (int count = 0; count < 5; ++count) {
                CHECK(server.fetch("/report").status == 503);
            }
            server.clock.advance(took);
        });
        CHECK(server.fetch("/report").status == 204);
        const snapshot::traffic report = server.snapshot().routes.at(0);
        CHECK(report.refused == doctest::Approx(report.rate * 5 / 6));
        CHECK(report.p50_ms == doctest::Approx(1000 * static_cast<double>(took.count())));
        CHECK(report.p99_ms >= report.p50_ms);
    }
}

TEST_CASE("one route does not crowd the others out of the slow requests") {
    watched_server server;
    for (const char* pattern : {"/often", "/once"}) {
        server.get(pattern, {.executor = "default"},
                   [&, pattern] { server.clock.advance(pattern == "/once"sv ? 100ms : 300ms); });
    }
    for (int count = 0; count < 60; ++count) {
        server.fetch(count == 25 ? "/once" : "/often");
    }
    const std::vector<snapshot::notable_request> slow = server.snapshot().slow_requests;
    CHECK(slow.size() == 20);
    CHECK(slow.back().route == "GET /once");
}

TEST_CASE("an upload that is refused before its body counts for the client that its route names") {
    watched_server server{{one_worker, {"executors.default.max_queue", 1}}};
    gate& work = server.make_gate();
    const route_options shared{.executor = "default", .client = [](const request&) { return "tenant"; }};
    server.get("/work", shared, work.task());
    server.post("/work", shared, work.task());
    http_client running = server.begin("/work");
    work.wait_for_arrivals(1);
    const http_client waiting = server.begin("/work");
    wait_until([&] { return server.executor("default").waiting() == 1; });
    CHECK(server.exchange("POST /work HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n").status == 503);
    CHECK(server.snapshot().refused_requests.at(0).client.starts_with("key "));
    work.open();
}

TEST_CASE("a light route that blocks is named, whether for long or for often") {
    watched_server server;
    server.get("/long", [&] { server.clock.advance(80ms); });
    server.get("/often", [&] { server.clock.advance(10ms); });
    for (const char* target : {"/long", "/often", "/often", "/hello"}) {
        server.fetch(target);
    }
    const snapshot view = server.snapshot();
    CHECK(finds(view, "GET /long has held its I/O thread for 80 ms"));
    CHECK(finds(view, "GET /often takes 10 ms"));
    CHECK_FALSE(finds(view, "/hello"));
}

TEST_CASE("throttling, a full memory and failing handshakes are found, but not what any public port sees") {
    snapshot view{.window_s = 60,
                  .resources = {{"CPU", "cpus", 2, 2},
                                {"Memory", "bytes", 5, 10},
                                {"Connections", "", 5, 10, "limits.connections"}},
                  .new_connections = 100,
                  .closed_connections = {{"tls_failure", 1}, {"idle", 50}}};
    detail::diagnosis found{view, {}};
    detail::find_process_trouble(found, {}, {});
    CHECK(view.findings.empty());

    view.throttled = 0.3;
    view.resources[1].used = 9.5;
    view.resources[2].used = 10;
    view.closed_connections["tls_failure"] = 80;
    detail::find_process_trouble(found, {}, {});
    CHECK(view.findings.size() == 4);
    CHECK(finds(view, "CPU limit stops the whole process, light routes too, for 30%"));
    CHECK(finds(view, "Memory: 95%"));
    CHECK(finds(view, "raise limits.connections"));
    CHECK(finds(view, "failed in TLS, which is 80% of the new ones"));
}

TEST_CASE("what the dashboard keeps is bounded") {
    watched_server server;
    server.get("/slow/{name}",
               {.executor = "default", .client = [](const request& req) { return req.param("name"); }},
               [&] { server.clock.advance(2s); });
    http_client client = server.connect();
    for (int count = 0; count < 400; ++count) {
        client.get("/slow/" + std::to_string(count));
        std::ignore = server.snapshot();
    }
    const snapshot view = server.snapshot();
    CHECK(view.slow_requests.size() == 20);
    CHECK(view.executors.at(0).clients.size() <= 16);
    CHECK(view.executors.at(0).history.size() <= 150);
}

}  // namespace
}  // namespace sluice::testing
