#include <future>

#include "load/summary.hpp"
#include "server_support/test_server.hpp"

namespace sluice::bench {
namespace {

using namespace testing;

/// A run of one second on a clock that the test moves. The route /held answers once `held` is open.
struct paced_run {
    paced_run() { server.get("/held", {.executor = "default"}, held.task()); }
    ~paced_run() {
        interrupted = true;
        clock.advance(1h);
    }

    void start(std::vector<route_load> routes) {
        server.start();
        plan.server = *parse_typed_url(server.url());
        plan.routes = std::move(routes);
        result = std::async(std::launch::async, [this] {
            return generate(plan, [this](double) { return ++ticks > 0 && !interrupted; }, &clock);
        });
        wait_until([this] { return ticks > 0; });
    }

    void advance_until_held(async::duration by, std::size_t count) {
        clock.advance(by);
        wait_until([&] { return server.executor().running() + server.executor().waiting() == count; });
    }

    run_summary finish() { return summarise(plan, result.get()); }

    test_server server{{{"executors.default.max_queue", 8}}};
    gate& held = server.make_gate();
    scenario plan{.duration = 1s};
    async::manual_clock clock;
    std::atomic<int> ticks = 0;
    std::atomic<bool> interrupted = false;
    std::future<measurement> result;
};

TEST_CASE("requests leave while earlier ones are unanswered, and their latency counts from the due time") {
    paced_run run;
    run.start({{.name = "held", .path = "/held", .rate = 10, .target = 1500ms, .limits = {.max_p99 = 1s}}});
    run.advance_until_held(2s, 10);
    run.held.open();
    const run_summary summary = run.finish();
    CHECK(outcomes_text(summary) == "10 × 204");
    CHECK(summary.connections == 10);
    CHECK(summary.latency_ms->max > 1900);
    CHECK(summary.latency_ms->max - summary.latency_ms->p50 == doctest::Approx(500).epsilon(0.01));
    CHECK(summary.offered_rate == 10);
    CHECK(summary.goodput == 5);
    CHECK(summary.achieved_rate == 0);
    CHECK(summary.fell_behind);
    CHECK(summary.broken_thresholds.size() == 1);
}

TEST_CASE("quick refusals are counted apart, and do not flatter the latency") {
    paced_run run;
    run.start(
        {{.name = "held", .path = "/held", .rate = 10}, {.name = "lost", .path = "/lost", .rate = 100}});
    run.advance_until_held(3s, 10);
    run.held.open();
    const run_summary summary = run.finish();
    CHECK(outcomes_text(summary) == "10 × 204, 100 × 404");
    CHECK(summary.failed == 100);
    CHECK(summary.latency_ms->p50 == summary.routes.at("held").latency_ms->p50);
    CHECK(summary.refusal_latency_ms);
    CHECK_FALSE(summary.routes.at("lost").latency_ms);
}

TEST_CASE("timeouts count against a latency threshold") {
    tally counts;
    counts.outcomes = {{"200", 8}, {"timeout", 2}};
    for (int count = 0; count < 8; ++count) {
        counts.successes.add(1ms);
    }
    measurement measured;
    measured.routes = {counts};
    measured.duration = 1s;
    const run_summary summary =
        summarise({.routes = {{.name = "a", .limits = {.max_p50 = 1s, .max_p90 = 1s}}}}, measured);
    REQUIRE(summary.broken_thresholds.size() == 1);
    CHECK(summary.broken_thresholds[0].starts_with("a: p90 is unknown"));
}

TEST_CASE("every request that was due has one outcome") {
    paced_run run;
    run.plan.max_connections = 4;
    run.start({{.name = "held", .path = "/held", .rate = 10}});
    run.advance_until_held(1s, 4);
    SUBCASE("when time runs out") {
        run.clock.advance(1min);
        const run_summary summary = run.finish();
        CHECK(outcomes_text(summary) == "4 × timeout, 6 × unsent");
        CHECK(summary.warnings.at(0).find("max_connections") != std::string::npos);
    }
    SUBCASE("when connections come free") {
        run.held.open();
        CHECK(outcomes_text(run.finish()) == "10 × 204");
    }
    SUBCASE("when it is interrupted") {
        run.interrupted = true;
        run.clock.advance(100ms);
        const run_summary summary = run.finish();
        CHECK(summary.interrupted);
        CHECK(outcomes_text(summary) == "4 × interrupted, 6 × unsent");
    }
}

TEST_CASE("large bodies, HEAD, early refusals and closing all get their answers, but not the warm-up's") {
    paced_run run;
    run.server.get("/last", [] { return response{"bye"}.set_header("Connection", "close"); });
    run.server.post("/small", {.max_body = 1}, [] {});
    run.plan.warmup = 1s;
    run.plan.max_connections = 1;
    const std::string large(4'000'000, 'x');
    run.start({{.name = "echo", .method = "PUT", .path = "/echo", .body = large, .rate = 2},
               {.name = "refused", .method = "POST", .path = "/small", .body = large, .rate = 2},
               {.name = "head", .method = "HEAD", .path = "/bytes/100", .rate = 2},
               {.name = "last", .path = "/last", .rate = 2}});
    run.clock.advance(2s);
    CHECK(outcomes_text(run.finish()) == "6 × 200, 2 × 413");
}

}  // namespace
}  // namespace sluice::bench
