#include <algorithm>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "dashboard/watched_server.hpp"
#include "support/lowered_limit.hpp"

namespace sluice::testing {
namespace {

const route_options heavy{.executor = "default"};

/// A server with faults, and what has to stay open while its findings are read.
struct faulty_service {
    explicit faulty_service(overrides changes = {}) : server{changes} {}

    // A client that only closed would be waited for, by a clock that stands still.
    ~faulty_service() { std::ranges::for_each(open, &http_client::reset); }
    faulty_service(const faulty_service&) = delete;
    faulty_service& operator=(const faulty_service&) = delete;

    /// The upstream `prices`, which has `/hang` and `/fail`.
    upstream& add_upstream() {
        other.get("/hang", heavy, other_work.task());
        other.get("/fail", [] { return response{status::internal_server_error}; });
        other.start();
        return server.upstream("prices", other.url());
    }

    /// The route's one worker is held and its queue is full, and then it refuses for four seconds.
    void overload(const std::string& target) {
        open.push_back(server.begin(target));
        work.wait_for_arrivals(1);
        open.push_back(server.begin(target));
        for (int round = 0; round < 2; ++round) {
            CHECK(server.fetch(target).status == 503);
            server.pass();
        }
    }

    /// Checks that the findings are of exactly those kinds, and that they have those words.
    void expect(const std::multiset<std::string>& kinds, std::initializer_list<std::string_view> words = {}) {
        std::multiset<std::string> found;
        std::string text;
        for (const snapshot::finding& each : server.snapshot().findings) {
            found.insert(each.kind);
            text += fmt::format("{}: {} {} {}\n", each.kind, each.problem, each.cure, each.change);
        }
        CAPTURE(text);
        CHECK(found == kinds);
        for (const std::string_view each : words) {
            CAPTURE(each);
            CHECK(text.find(each) != std::string::npos);
        }
    }

    test_server other;
    gate& other_work = other.make_gate();
    watched_server server;
    gate& work = server.make_gate();
    std::vector<http_client> open;
};

const options::assignment short_queue{"executors.default.max_queue", 1};

TEST_CASE("fault: none, although clients make mistakes and change their minds") {
    faulty_service rig;
    rig.server.get("/search", []() -> task<> { co_await sleep_for(500ms); });
    for (int keystroke = 0; keystroke < 7; ++keystroke) {
        http_client typist = rig.server.begin("/search");
        rig.server.hang_up(typist, 50ms * (keystroke + 1));
    }
    http_client last = rig.server.begin("/search");
    rig.server.elapse(500ms);
    CHECK(last.read().status == 204);
    CHECK(rig.server.fetch("/nowhere").status == 404);
    CHECK(rig.server.fetch("/bytes/x").status == 400);
    rig.expect({});
    const std::vector<snapshot::traffic> routes = rig.server.snapshot().routes;
    const auto search = std::ranges::find(routes, "GET /search", &snapshot::traffic::name);
    CHECK(search->hang_ups == doctest::Approx(0.875 * search->rate));
    CHECK(search->errors == 0);
}

TEST_CASE("fault: an upstream hangs, and clients give up first") {
    faulty_service rig;
    upstream& prices = rig.add_upstream();
    rig.server.get("/quote", [&prices] { return prices.get<std::string>("/hang"); });
    rig.server.get("/quick", [&prices] { return prices.get<std::string>("/hello"); });
    rig.server.fetch("/quick");
    rig.server.fetch("/quick");
    http_client client = rig.server.begin("/quote");
    rig.other_work.wait_for_arrivals(1);
    rig.server.hang_up(client, 1s);
    rig.expect({"upstream"}, {"'prices' hangs", "100% of the requests to GET /quote",
                              "[upstreams.prices]\ntimeout_ms = 500"});
    const snapshot::notable_request failed = rig.server.snapshot().failed_requests.at(0);
    CHECK(failed.status == 499);
    CHECK(failed.parts.back().name == "call prices");
}

TEST_CASE("fault: an upstream hangs past the route's deadline") {
    faulty_service rig;
    rig.server.get("/quote", {.deadline = 500ms},
                   [&prices = rig.add_upstream()] { return prices.get<std::string>("/hang"); });
    http_client client = rig.server.begin("/quote");
    rig.other_work.wait_for_arrivals(1);
    rig.server.elapse(500ms);
    CHECK(client.read().status == 504);
    rig.expect({"upstream"}, {"'prices' hangs"});
    const snapshot::time_part call = rig.server.snapshot().slow_requests.at(0).parts.back();
    CHECK(call.name == "call prices");
    CHECK(call.ms == doctest::Approx(500));
}

TEST_CASE("fault: an upstream hangs, and its calls hold the workers") {
    faulty_service rig{{one_worker, short_queue}};
    rig.server.get("/quote", heavy,
                   [&prices = rig.add_upstream()] { return sync_wait(prices.get<std::string>("/hang")); });
    http_client client = rig.server.begin("/quote");
    rig.other_work.wait_for_arrivals(1);
    rig.open.push_back(rig.server.begin("/quote"));
    for (int round = 0; round < 2; ++round) {
        CHECK(rig.server.fetch("/quote").status == 503);
        rig.server.pass();
    }
    rig.server.hang_up(client, 0s);
    rig.expect({"upstream"}, {"hold the workers of the executor 'default'"});
}

TEST_CASE("fault: an upstream answers with errors, and another is down") {
    faulty_service rig{{{"upstreams.prices.retries", 0}, {"upstreams.stock.retries", 0}}};
    test_server gone;
    gone.start();
    upstream& stock = rig.server.upstream("stock", gone.url());
    gone.stop();
    gone.wait();
    rig.server.get("/quote", [&prices = rig.add_upstream()] { return prices.get<std::string>("/fail"); });
    rig.server.get("/stock", [&stock] { return stock.get<std::string>("/"); });
    CHECK(rig.server.fetch("/quote").status == 502);
    CHECK(rig.server.fetch("/stock").status == 502);
    rig.expect({"upstream", "upstream"}, {"'prices' answers with errors", "'stock' cannot be reached"});
}

TEST_CASE("fault: an executor is overloaded") {
    faulty_service rig{{one_worker, short_queue}};
    rig.server.get("/render", heavy, rig.work.task());
    rig.overload("/render");
    rig.expect({"overload"}, {"is overloaded", "GET /render is 100% of its load", "the client 127.0.0.1",
                              "[executors.default]"});

    rig.work.open();
    std::ranges::for_each(rig.open, &http_client::read);
    rig.server.pass();
    rig.server.pass();
    rig.expect({"overload"},
               {"In the last minute, the executor 'default' has had no worker in time for 50%"});
    for (const double ended = rig.server.snapshot().uptime_s; rig.server.window_start() < ended;) {
        rig.server.pass(10s);
    }
    rig.expect({});
}

TEST_CASE("fault: one client behind a proxy overloads an executor") {
    faulty_service rig{{one_worker, short_queue}};
    rig.server.get("/render", heavy, rig.work.task());
    rig.overload("/render");
    for (int count = 0; count < 5; ++count) {
        rig.open.push_back(rig.server.connect());
        rig.open.back().send(request_text("GET", "/render", "X-Forwarded-For: 192.0.2.7\r\n"));
        rig.server.settle();
    }
    rig.server.pass();
    rig.expect({"overload"}, {"the client 192.0.2.7 via 127.0.0.1", "rate_limit"});
}

TEST_CASE("fault: an executor is overloaded, and a route on another throws") {
    faulty_service rig{{one_worker, short_queue, {"executors.mail.threads", 1}}};
    rig.server.get("/render", heavy, rig.work.task());
    rig.server.get("/mail", {.executor = "mail"}, [] { throw std::runtime_error{"no"}; });
    rig.server.get("/buggy", [] { throw std::runtime_error{"no"}; });
    rig.overload("/render");
    rig.server.fetch("/mail");
    rig.server.fetch("/buggy");
    rig.expect(
        {"overload", "errors"},
        {"100% of the requests to GET /mail and 100% of those to GET /buggy have got a status of 500"});
}

TEST_CASE("fault: a route throws for a few of its requests") {
    faulty_service rig;
    rig.server.get("/rare/{n}",
                   [](path<"n", int> n) { return *n == 0 ? throw std::runtime_error{"no"} : "fine"; });
    http_client client = rig.server.connect();
    for (int count = 0; count < 25; ++count) {
        client.get("/rare/" + std::to_string(count));
    }
    rig.expect({"errors"}, {"4% of the requests to GET /rare/{n}"});
}

TEST_CASE("fault: a worker is stuck, whether or not jobs wait") {
    faulty_service rig{{one_worker, short_queue}};
    rig.server.get("/parse/{n}", heavy,
                   [&](path<"n", int> n) { *n == 0 ? rig.work.pass() : rig.server.clock.advance(20ms); });
    rig.server.fetch("/parse/1");
    rig.server.elapse(230ms);
    rig.open.push_back(rig.server.begin("/parse/0"));
    rig.work.wait_for_arrivals(1);
    rig.server.pass(8s);
    rig.expect({});
    rig.server.pass(4s);
    rig.expect({"stuck_worker"},
               {"running GET /parse/{n} for 12 s, which usually takes 20 ms", "backend = \"process\""});

    rig.open.push_back(rig.server.begin("/parse/1"));
    for (int round = 0; round < 3; ++round) {
        CHECK(rig.server.fetch("/parse/1").status == 503);
        rig.server.pass();
        rig.expect({"stuck_worker"}, {"that has failed"});
    }
    rig.open.clear();
    rig.server.pass();
    for (const double left = rig.server.snapshot().uptime_s; rig.server.window_start() < left;) {
        rig.server.pass(10s);
        rig.expect({"stuck_worker"}, {"GET /parse/{n}"});
    }
    rig.work.open();
    wait_until([&] { return rig.server.executor("default").running() == 0; });
    rig.expect({});
}

TEST_CASE("fault: one worker of many goes on with a batch after its deadline") {
    faulty_service rig{{{"executors.default.threads", 4}}};
    rig.server.get("/embed/{n}", {.executor = "default", .deadline = 1s},
                   batched({.max_size = 4}, [&](std::span<path<"n", int>> items) {
                       rig.work.pass();
                       return std::vector<std::string>(items.size());
                   }));
    http_client client = rig.server.begin("/embed/1");
    rig.work.wait_for_arrivals(1);
    rig.server.pass(12s);
    CHECK(client.read().status == 504);
    rig.expect({"stuck_worker"},
               {"1 stuck worker, of 4", "a batch of GET /embed/{n} for 12 s, and nobody waits"});
}

TEST_CASE("fault: a handler is too slow for its deadline, and another for its clients") {
    faulty_service rig;
    const auto slow = []() -> task<> { co_await sleep_for(1h); };
    rig.server.get("/late", {.deadline = 250ms}, slow);
    rig.server.get("/slow", slow);
    rig.open.push_back(rig.server.begin("/late"));
    http_client client = rig.server.begin("/slow");
    rig.server.hang_up(client, 500ms);
    rig.expect({"timeouts", "hang_ups"}, {"GET /late have passed their deadline", "GET /slow were given up"});
}

TEST_CASE("fault: a cached route is too slow for its clients, although its executor has room") {
    faulty_service rig;
    rig.server.get("/report", heavy, cached({.fresh = 1min}, rig.work.task()));
    http_client first = rig.server.begin("/report");
    rig.work.wait_for_arrivals(1);
    http_client second = rig.server.begin("/report");
    rig.server.hang_up(second, 500ms);
    rig.expect({"hang_ups"});

    rig.work.open();
    CHECK(first.read().status == 204);
    CHECK(rig.server.snapshot().executors.at(0).clients.at(0).share == doctest::Approx(1));
}

TEST_CASE("fault: one client's timeout is too short, although another gets its answers") {
    faulty_service rig;
    rig.server.get("/search", []() -> task<> { co_await sleep_for(750ms); });
    for (int count = 0; count < 6; ++count) {
        http_client patient = rig.server.begin("/search");
        http_client program = rig.server.begin("/search");
        rig.server.hang_up(program, 500ms);
        rig.server.elapse(250ms);
        CHECK(patient.read().status == 204);
    }
    rig.expect({"hang_ups"}, {"50% of the requests to GET /search"});
}

TEST_CASE("fault: requests hang and nobody hangs up, beside a long poll that is declared") {
    faulty_service rig;
    const auto wait = []() -> task<> { co_await sleep_for(1h); };
    rig.server.get("/hang", wait);
    rig.server.get("/poll", {.endless = true}, wait);
    rig.open.push_back(rig.server.begin("/hang"));
    http_client poller = rig.server.begin("/poll");
    rig.server.pass(60s);
    rig.expect({});
    rig.server.hang_up(poller, 10s);
    rig.expect({"hanging_requests"}, {"GET /hang has had no answer for 70 s, most of it in its handler"});
}

TEST_CASE("fault: a stream stalls, and its client leaves") {
    faulty_service rig;
    rig.server.get("/feed", [] {
        return stream([]() -> task<std::optional<std::string>> {
            co_await sleep_for(1h);
            co_return std::nullopt;
        });
    });
    http_client client = rig.server.begin("/feed");
    rig.server.hang_up(client, 6s);
    rig.expect({"broken_streams"}, {"GET /feed have failed or stalled"});
}

TEST_CASE("fault: middleware uses up the deadline, although the workers are idle") {
    faulty_service rig;
    const auto slow = [](request&, next rest) -> task<response> {
        co_await sleep_for(750ms);
        co_return co_await rest();
    };
    rig.server.group("", slow).get("/late", {.executor = "default", .deadline = 500ms}, [] {});
    for (int round = 0; round < 3; ++round) {
        http_client client = rig.server.begin("/late");
        rig.server.pass();
        CHECK(client.read().status == 503);
    }
    rig.expect({"timeouts"}, {"in the handler or its middleware"});
}

TEST_CASE("fault: the upstream of a cached route answers with errors") {
    faulty_service rig{{{"upstreams.prices.retries", 0}}};
    rig.server.get("/quote", heavy, cached({.fresh = 1min}, [&prices = rig.add_upstream()] {
                       return sync_wait(prices.get<std::string>("/fail"));
                   }));
    CHECK(rig.server.fetch("/quote").status == 502);
    rig.expect({"upstream"}, {"100% of the requests to GET /quote"});
}

TEST_CASE("fault: clients close in the middle of their uploads") {
    faulty_service rig;
    http_client client = rig.server.connect();
    client.send("POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nx");
    client.half_close();
    CHECK(client.read().status == 400);
    rig.expect({"slow_uploads"}, {"were given up by their clients"});
}

TEST_CASE("fault: an I/O thread stands still") {
    faulty_service rig;
    rig.server.get("/block", {.executor = ""}, rig.work.task());
    rig.open.push_back(rig.server.connect());
    rig.open.back().send(request_text("GET", "/block"));
    rig.work.wait_for_arrivals(1);
    rig.server.clock.advance(3250ms);
    rig.expect({"blocking_route"}, {"stood still for 3 s in the handler or the middleware of GET /block"});
}

TEST_CASE("fault: uploads are slow, or stop") {
    faulty_service rig{{{"limits.body_timeout_ms", 2000}}};
    const std::string half = "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nx";
    http_client slow = rig.server.connect();
    slow.send(half);
    rig.server.settle();
    rig.server.elapse(1s);
    CHECK(slow.exchange("y").status == 200);
    const snapshot::notable_request noted = rig.server.snapshot().slow_requests.at(0);
    CHECK(noted.parts.at(0).name == "body");
    CHECK(noted.parts.at(0).ms == doctest::Approx(1000));
    rig.expect({});

    slow.send(half);
    rig.server.settle();
    rig.server.elapse(3s);
    CHECK(slow.read().status == 408);
    rig.expect({"slow_uploads"}, {"50% of the requests to POST /echo", "limits.body_timeout_ms"});
}

TEST_CASE("fault: connections are refused at their limit") {
    faulty_service rig{{{"limits.connections", 2}}};
    rig.server.get("/wait", []() -> task<> { co_await sleep_for(1h); });
    while (rig.open.size() < 2) {
        rig.open.push_back(rig.server.connect());
        rig.open.back().send(request_text("GET", "/wait"));
    }
    CHECK(rig.server.connect().read().status == 503);
    rig.expect({"connections"}, {"It has refused 1 connection", "limits.connections = 4"});
    CHECK(rig.server.snapshot().closed_connections.contains("connection_limit"));
}

TEST_CASE("fault: descriptors run out") {
    if (sanitizer_needs_descriptors) {
        return;
    }
    faulty_service rig;
    rig.server.settle();
    rig.open.emplace_back();
    {
        const descriptor_shortage none;
        rig.open.back().connect(rig.server.port());
        wait_until([&] { return rig.server.metric("sluice_connections_accept_errors_total") > 0; });
    }
    rig.expect({"descriptors"}, {"could not accept connections"});
}

TEST_CASE("fault: the balancer sends no PROXY protocol header") {
    faulty_service rig{{{"server.proxy_protocol", true}}};
    CHECK(rig.server.fetch("/hello").status == 400);
    rig.expect({"proxy_header"}, {"1 connection came without"});
}

TEST_CASE("fault: memory runs short") {
    faulty_service rig{{{"limits.total_unsent_bytes", 20'000'000}}};
    rig.open.push_back(rig.server.begin("/bytes/30000000"));
    wait_until([&] { return rig.server.fetch("/bytes/100000").status == 503; });
    rig.expect({"memory"},
               {"Unsent responses", "GET /bytes/{count}", "limits.total_unsent_bytes = 40000000"});
}

TEST_CASE("fault: a route has too many requests in flight, and another limits its clients' rate") {
    faulty_service rig;
    rig.server.get("/one", {.executor = "default", .max_in_flight = 1}, rig.work.task());
    rig.server.group("", rate_limit({.requests = 1, .per = 1min})).get("/rare", [] {});
    rig.open.push_back(rig.server.begin("/one"));
    CHECK(rig.server.fetch("/one").status == 503);
    rig.server.fetch("/rare");
    CHECK(rig.server.fetch("/rare").status == 429);
    rig.expect({"in_flight", "rate_limited"}, {"max_in_flight", "50% of the requests to GET /rare"});
}

TEST_CASE("fault: a stream fails after its status 200") {
    faulty_service rig;
    rig.server.get("/feed", [] {
        return stream([]() -> std::optional<std::string> { throw std::runtime_error{"no"}; });
    });
    rig.server.begin("/feed").read_to_end();
    rig.expect({"broken_streams"}, {"100% of the requests to GET /feed"});
}

TEST_CASE("fault: a readiness check fails") {
    faulty_service rig;
    rig.server.serve_health();
    rig.server.ready_when("database", [] { return false; });
    CHECK(rig.server.fetch("/readyz").status == 503);
    rig.expect({"not_ready"});
}

TEST_CASE("fault: a reload fails") {
    faulty_service rig;
    rig.server.start();
    settings changed = rig.server.settings();
    changed.set("executors.default.backend", "none");
    CHECK_THROWS(rig.server.reload(changed));
    rig.expect({"failed_reload"});
    rig.server.reload(test_settings());
    rig.expect({});
}

TEST_CASE("fault: a light route has moved to workers") {
    test_server server{{{"server.io_threads", 2}}};
    server.serve_dashboard();
    server.get("/slow", [] { std::this_thread::sleep_for(12ms); });  // Enough to be moved after one run.
    server.fetch("/slow");
    const std::vector<snapshot::finding> findings = server.snapshot().findings;
    REQUIRE(findings.size() == 1);
    CHECK(findings[0].kind == "moved_route");
    CHECK(findings[0].change == R"(app.route("GET", "/slow", {.executor = "default"}, handler);)");
}

#if SLUICE_HAS_SQLITE

const options::assignment store_in_memory{"jobs.store", "memory"};

TEST_CASE("fault: the store of background jobs is full") {
    faulty_service rig{{store_in_memory, {"jobs.max_stored", 2}}};
    rig.server.post("/export", heavy, background([] {}));
    wait_until([&] { return rig.server.connect().post("/export", "").status == 503; });
    wait_until([&] {
        rig.server.elapse(250ms);
        return rig.server.snapshot().jobs.value().stored >= 2;
    });
    rig.expect({"job_store_full"}, {"is full. Stored jobs: 100%", "POST /export", "jobs.max_stored = 4"});
}

TEST_CASE("fault: background jobs fail") {
    faulty_service rig{{store_in_memory}};
    rig.server.post("/export", heavy, background([] { throw std::runtime_error{"no"}; }));
    CHECK(rig.server.connect().post("/export", "").status == 202);
    wait_until([&] { return rig.server.snapshot().jobs.value().finished.contains("failed"); });
    rig.expect({"failing_jobs"}, {"POST /export"});
}

TEST_CASE("fault: background jobs pile up, which delayed ones do not") {
    faulty_service rig{{store_in_memory, one_worker}};
    rig.server.post("/export", heavy, background(rig.work.task()));
    rig.server.start();
    const auto submit = [&](std::optional<std::chrono::system_clock::time_point> not_before) {
        for (int count = 0; count < 12; ++count) {
            std::ignore = rig.server.submit({.target = "/export", .not_before = not_before});
        }
    };
    submit(std::chrono::system_clock::now() + 24h);
    rig.server.pass(32s);
    wait_until(
        [&] { return rig.server.elapse(250ms), rig.server.metric("sluice_background_jobs_delayed") == 12; });
    rig.expect({});
    submit({});
    wait_until(
        [&] { return rig.server.elapse(250ms), rig.server.metric("sluice_background_jobs_queued") == 23; });
    rig.expect({"job_backlog"}, {"11 are due"});
}

TEST_CASE("a long background job is no fault, and is charged to its client while it runs") {
    faulty_service rig{{store_in_memory}};
    rig.server.group("", [](request& req) { req.attach(principal{"ada"}); })
        .post("/export", heavy, background(rig.work.task()));
    CHECK(rig.server.connect().post("/export", "").status == 202);
    rig.work.wait_for_arrivals(1);
    rig.server.pass(40s);
    rig.expect({});
    const snapshot::executor_view workers = rig.server.snapshot().executors.at(0);
    CHECK(workers.running.at(0).what == "a background job of POST /export");
    CHECK(workers.clients.at(0).client == "ada");
    CHECK(workers.clients.at(0).share == doctest::Approx(1));
}

#endif

}  // namespace
}  // namespace sluice::testing
