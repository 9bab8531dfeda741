#include "caching_server.hpp"

namespace sluice::testing {
namespace {

/// `/work` waits at the gate `work`, and then answers with `make`. `X-Urgent` gives it a high priority.
struct gated_route : caching_server {
    explicit gated_route(overrides changes = {}, cache_options options = ten_seconds)
        : caching_server{changes} {
        const auto level = [](const request& req) {
            return req.header("X-Urgent") ? priority::high : priority::low;
        };
        const auto who = [](const request& req) { return req.header("X-Client"); };
        options.same_for_all = true;
        get("/work", {.executor = "default", .priority = level, .client = who},
            cached(options, [this](const std::stop_token& stop) {
                const std::stop_callback on_stop{stop, [this] { ++stops; }};
                work.pass();
                return make();
            }));
    }
    ~gated_route() {
        work.open();
        workers_free.open();
        stop();
        wait();
    }
    gated_route(const gated_route&) = delete;
    gated_route& operator=(const gated_route&) = delete;

    [[nodiscard]] http_client start_run(std::string_view fields = {}) {
        http_client first = ask("/work", fields);
        work.wait_for_arrivals(1);
        return first;
    }

    gate& work = make_gate();
    std::function<response()> make = [this] { return next_run(); };
    std::atomic<int> stops{0};
};

TEST_CASE("a crowd shares one run and takes no place in the queue, even if nothing is kept") {
    gated_route server{{one_worker, {"executors.default.max_queue", 1}}, {}};
    http_client first = server.start_run();
    std::vector<http_client> crowd;
    while (crowd.size() < 20) {
        crowd.push_back(server.ask("/work"));
    }
    CHECK(server.executor().waiting() == 0);
    server.work.open();
    CHECK(first.read().header("Cache-Status") == "sluice; fwd=miss");
    for (http_client& each : crowd) {
        const http_response answer = each.read();
        CHECK(answer.body == "run 1");
        CHECK(answer.header("Cache-Status") == "sluice; fwd=miss; collapsed");
    }
    CHECK(server.fetch("/work").body == "run 2");
    CHECK(server.results("/work", "shared") == 20);
}

TEST_CASE_FIXTURE(gated_route, "a run goes on while any waiter remains") {
    http_client first = start_run();
    http_client second = ask("/work");
    first.reset();
    settle();
    SUBCASE("and is kept") {
        work.open();
        CHECK(second.read().body == "run 1");
        CHECK(fetch("/work").body == "run 1");
        CHECK(stops == 0);
    }
    SUBCASE("and no longer") {
        second.half_close();
        CHECK(second.read().status == 499);
        wait_until([this] { return stops == 1; });
        work.open();
        wait_until([this] { return runs == 1; });
        CHECK(fetch("/work").body == "run 2");
    }
}

TEST_CASE("each waiter has its own deadline, and the run has the latest") {
    gated_route server{one_worker};
    std::optional<http_client> holder;
    int expected = 504;
    SUBCASE("while it runs") {}
    SUBCASE("while it is queued") {
        holder.emplace(server.hold_worker());
        expected = 503;
    }
    http_client hasty = holder ? server.ask("/work", within_ms(100)) : server.start_run(within_ms(100));
    http_client patient = server.ask("/work", within_ms(5000));
    http_client between = server.ask("/work", within_ms(300));
    server.advance(100ms);
    CHECK(hasty.read().status == expected);
    CHECK(between.is_quiet());
    server.advance(200ms);
    CHECK(between.read().status == expected);
    server.workers_free.open();
    server.work.open();
    CHECK(patient.read().body == "run 1");
    CHECK(server.stops == 0);
}

TEST_CASE_FIXTURE(caching_server, "a handler sees the latest deadline of those who wait") {
    gate& work = make_gate();
    const async::time_point began = clock.now();
    get("/left", on_worker,
        cached(
            ten_seconds, [](const request&) { return ""; },
            [&work, began](const request& req) {
                work.pass();
                return std::to_string((req.deadline().value_or(began) - began) / 1s);
            }));
    const http_client hasty = ask("/left", within_ms(1000));
    work.wait_for_arrivals(1);
    http_client patient = ask("/left", within_ms(7500));
    settle();
    work.open();
    CHECK(patient.read().body == "7");
}

TEST_CASE_FIXTURE(caching_server, "a step outlasts the deadline of the request that began its run") {
    gate& work = make_gate();
    get("/stepped", on_worker, cached(ten_seconds, [&, &workers = executor()]() -> task<std::string> {
            co_await workers.run([&work] { work.pass(); });
            co_return next_run();
        }));
    http_client hasty = ask("/stepped", within_ms(100));
    work.wait_for_arrivals(1);
    http_client patient = ask("/stepped", within_ms(5000));
    advance(200ms);
    CHECK(hasty.read().status == 504);
    work.open();
    CHECK(patient.read().body == "run 1");
    CHECK(runs == 1);
}

TEST_CASE("a queued run takes the best priority of its waiters") {
    gated_route server{one_worker};
    server.get("/usual", on_worker, [&server] { return server.next_run(); });
    server.work.open();
    const http_client holder = server.hold_worker();
    http_client low = server.ask("/work");
    http_client usual = server.ask("/usual");
    http_client urgent = server.ask("/work", "X-Urgent: 1\r\n");
    wait_until([&] { return server.jobs("cancelled") == 1 && server.executor().waiting() == 2; });
    server.workers_free.open();
    CHECK(urgent.read().body == "run 1");
    CHECK(low.read().body == "run 1");
    CHECK(usual.read().body == "run 2");
}

TEST_CASE("a run that is refused as one client's tries again as another's") {
    std::vector<ticket> tickets;
    std::mutex guard;
    test_server server{{"executors.default.backend", "held"}};
    server.backends().add("held", 1, [&](ticket work) {
        const std::scoped_lock lock{guard};
        tickets.push_back(std::move(work));
    });
    const auto take_ticket = [&] {
        wait_until([&] {
            const std::scoped_lock lock{guard};
            return !tickets.empty();
        });
        const std::scoped_lock lock{guard};
        return std::move(std::exchange(tickets, {}).front());
    };
    server.get("/work", {.executor = "default", .client = [](const request& req) { return req.query("as"); }},
               cached({.same_for_all = true}, [] { return "made"; }));
    const http_client flooder = server.begin("/work?as=flood");
    http_client modest = server.begin("/work?as=modest");
    take_ticket();  // Dropping it sheds the job.
    take_ticket()();
    CHECK(modest.read().body == "made");
    CHECK(server.jobs("shed") == 1);
}

TEST_CASE("a run that hangs does not hold its key for ever") {
    gated_route server{{{"executors.default.deadline_ms", 1000}}};
    std::deque<http_client> crowd;
    crowd.push_back(server.start_run());
    for (int count = 0; count < 4; ++count) {
        server.advance(500ms);
        crowd.push_back(server.ask("/work"));
    }
    server.work.wait_for_arrivals(2);
    CHECK(server.stops == 0);
    server.advance(500ms);
    wait_until([&] { return server.stops == 1; });
    server.work.open();
    CHECK(crowd.back().read().status == 200);
}

TEST_CASE_FIXTURE(gated_route, "an answer that is only for one request goes to no other") {
    SUBCASE("with a cookie") {
        make = [this] { return response{next_run()}.set_cookie({.name = "id"}); };
    }
    SUBCASE("as a stream") {
        make = [this] {
            return stream([left = std::optional{next_run()}]() mutable { return std::exchange(left, {}); });
        };
    }
    http_client first = start_run();
    http_client second = ask("/work");
    work.open();
    CHECK(first.read().body == "run 1");
    CHECK(second.read().body == "run 2");
    CHECK(fetch("/work").body == "run 3");
}

TEST_CASE_FIXTURE(gated_route, "a failure, or an answer marked no-store, is shared but not kept") {
    SUBCASE("an exception") {
        make = [this]() -> response { throw std::runtime_error{next_run()}; };
    }
    SUBCASE("a problem") {
        make = [this] { return problem{status::not_found, next_run()}; };
    }
    SUBCASE("no-store") {
        make = [this] { return response{next_run()}.set_header("Cache-Control", "private, No-Store"); };
    }
    on_problem(
        [](const problem&, const request& req) { return response{req.header("X-Client").value_or("")}; });
    http_client first = start_run("X-Client: first\r\n");
    http_client second = ask("/work", "X-Client: second\r\n");
    work.open();
    const http_response shared = second.read();
    CHECK(shared.status == first.read().status);
    CHECK(shared.body == (shared.status == 200 ? "run 1" : "second"));
    CHECK(runs == 1);
    fetch("/work");
    CHECK(runs == 2);
}

TEST_CASE_FIXTURE(caching_server, "a stream's producer is stopped when its client leaves") {
    gate& began = make_gate();
    gate& ended = make_gate();
    began.open();
    get("/stream", on_worker, cached(ten_seconds, [&](const std::stop_token& stop) {
            return stream([&, stop]() -> std::optional<std::string> {
                began.pass();
                wait_for_stop(stop);
                ended.pass();
                return std::nullopt;
            });
        }));
    http_client client = ask("/stream");
    CHECK(client.read_head().status == 200);
    began.wait_for_arrivals(1);
    client.reset();
    ended.wait_for_arrivals(1);
}

TEST_CASE_FIXTURE(caching_server, "max_in_flight bounds the runs, and neither hits nor waiters") {
    gate& work = make_gate();
    get("/one/{id}", {.executor = "default", .max_in_flight = 1},
        cached(ten_seconds, [&](path<"id", int> id) {
            if (*id == 2) {
                work.pass();
            }
            return next_run();
        }));
    CHECK(fetch("/one/1").body == "run 1");
    std::array waiting{ask("/one/2"), ask("/one/2")};
    CHECK(fetch("/one/1").body == "run 1");
    expect_busy(fetch("/one/3"), "max_in_flight");
    work.open();
    CHECK(waiting[1].read().body == "run 2");
}

}  // namespace
}  // namespace sluice::testing
