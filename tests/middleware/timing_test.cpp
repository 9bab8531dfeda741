#include <algorithm>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("a request's time is split into its body, its queue, its run and its spans") {
    std::mutex mutex;
    std::string line;
    {
        test_server server{{one_worker}, clock_kind::manual};
        gate& blocker = server.make_gate();
        server.get("/block", {.executor = "default"}, blocker.task());
        const auto keep_line = [&](std::string_view written) {
            const std::scoped_lock lock{mutex};
            line = written;
        };
        server.group("", access_log({.write = keep_line}), server_timing())
            .post("/work", {.executor = "default"}, [&](const request& req) {
                {
                    const trace_span own{req, "a \"b\"\n"};
                    server.clock.advance(30ms);
                }
                std::string seen;
                for (const timing& each : timings(req)) {
                    seen += std::string{each.kind} + '@' + std::to_string(each.start / 1ms) + '+' +
                            std::to_string(each.duration / 1ms) + ' ';
                }
                return seen;
            });
        const http_client blocking = server.begin("/block");
        blocker.wait_for_arrivals(1);
        http_client client = server.connect();
        client.send(request_text("POST", "/work", "Content-Length: 1\r\n"));
        server.advance(10ms);
        client.send("x");
        server.advance(20ms);
        blocker.open();

        const http_response answer = client.read();
        CHECK(answer.body == "body@0+10 queue@10+20 run@30+30 span@30+30 ");
        CHECK(answer.header("Server-Timing") ==
              R"(body;dur=10.000, queue;dur=20.000, run;dur=30.000, span;desc="a %22b%22%0A";dur=30.000)");
        CHECK(server.metric(R"(sluice_route_queue_wait_seconds_sum{route="/work"})") ==
              doctest::Approx(0.02));
        CHECK(server.metric(R"(sluice_route_run_seconds_sum{route="/work"})") == doctest::Approx(0.03));
    }
    CHECK(line.ends_with(
        R"(body_ms=10.000 queue_ms=20.000 run_ms=30.000 parts_ms="span:a \"b\"\u000a=30.000")"));
}

TEST_CASE("a light route's steps are timed, up to a bound, and the next request starts afresh") {
    test_server server;
    executor& workers = server.executor();
    server.get("/steps/{count}", [&](const request& req) -> task<std::string> {
        for (int left = req.param<int>("count"); left > 0; --left) {
            co_await workers.run([] {});
        }
        const std::vector<timing> parts = timings(req);
        co_return std::to_string(std::ranges::count(parts, "default", &timing::name));
    });
    server.get("/plain", [](const request& req) {
        static_cast<void>(trace_span{req, "own"});
        return std::to_string(timings(req).size());
    });
    http_client client = server.connect();
    CHECK(client.get("/steps/200").body == "128");
    CHECK(client.get("/steps/2").body == "2");
    CHECK(client.get("/plain").body + client.get("/plain").body == "22");
    CHECK(server.metric(R"(sluice_route_queue_wait_seconds_count{route="/steps/{count}"})") == 202);
    CHECK(server.metric(R"(sluice_route_run_seconds_count{route="/plain"})") == 2);
}

TEST_CASE("the access log has the time that a stream took to send") {
    std::string line;
    {
        test_server server{{}, clock_kind::manual};
        server.group("", access_log({.write = [&line](std::string_view written) { line = written; }}))
            .get("/slow", [] {
                return stream([]() -> task<std::optional<std::string>> {
                    co_await sleep_for(40ms);
                    co_return std::nullopt;
                });
            });
        http_client client = server.begin("/slow");
        server.advance(40ms);
        client.read();
    }
    CHECK(line.ends_with("run_ms=0.000 send_ms=40.000"));
}

TEST_CASE("a new trace is marked as sampled, by the ratio") {
    for (const auto& [ratio, flags] : {std::pair{1.0, "-01"}, {0.0, "-00"}}) {
        test_server server{{{"tracing.sample_ratio", ratio}}};
        server.use(traceparent());
        CHECK(server.fetch("/hello").header("traceparent").ends_with(flags));
    }
}

TEST_CASE("load_metrics reports the busiest executor, and the rates of responses and errors") {
    test_server server{{}, clock_kind::manual};
    server.get("/work", {.executor = "default"}, [&] { server.clock.advance(500s); });
    routes reported = server.group("", load_metrics());
    reported.get("/report", [] {});
    reported.get("/fail", [] { return response{status::bad_gateway}; });
    CHECK(server.fetch("/report")
              .header("endpoint-load-metrics")
              .starts_with("TEXT application_utilization=0.001, "));
    server.fetch("/fail");
    server.fetch("/work");
    server.advance(500s);
    CHECK(server.fetch("/report").header("endpoint-load-metrics") ==
          "TEXT application_utilization=0.250, cpu_utilization=0.000, rps_fractional=0.002, eps=0.001");
}

TEST_CASE("the metrics describe the process, unless the application does that itself") {
    test_server server;
    server.serve_metrics();
    server.metrics().gauge("process_threads", "The application's own.").set(-5);
    const std::string text = server.fetch("/metrics").body;
    const auto value_of = [&text](const std::string& name) {
        const std::size_t start = text.find('\n' + name + ' ');
        REQUIRE(start != std::string::npos);
        CHECK(text.rfind('\n' + name + ' ') == start);
        return std::stod(text.substr(start + name.size() + 2));
    };
    CHECK(value_of("process_threads") == -5);
    CHECK(value_of("process_cpu_seconds_total") >= 0);
    CHECK(value_of("process_resident_memory_bytes") > 1e6);
    CHECK(value_of("process_virtual_memory_bytes") > value_of("process_resident_memory_bytes"));
    CHECK((value_of("process_open_fds") > 5 && value_of("process_open_fds") < value_of("process_max_fds")));
    CHECK(std::abs(value_of("process_start_time_seconds") - static_cast<double>(std::time(nullptr))) < 3600);
}

}  // namespace
}  // namespace sluice::testing
