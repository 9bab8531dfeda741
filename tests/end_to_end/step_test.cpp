#include <atomic>
#include <future>
#include <memory>

#include <sluice/sluice.hpp>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

std::string doubled(const std::string& text) {
    return text + text;
}

TEST_CASE("a step runs on a worker of its executor, and the handler resumes on its I/O thread") {
    test_server server{{{"executors.models.threads", 1}}};
    server.get("/where", [&models = server.executor("models")]() -> task<std::string> {
        const std::string worker = co_await models.run(own_thread_name);
        co_return worker + " " + own_thread_name();
    });
    CHECK(server.fetch("/where").body == "models-0 sluice-io-0");
}

TEST_CASE("an executor that the settings lack is a mistake, before the start or after it") {
    test_server server;
    SUBCASE("before") {
        static_cast<void>(server.executor("modles"));
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{"[executors.modles]"}, config_error);
    }
    SUBCASE("after") {
        server.start();
        CHECK_THROWS_WITH_AS(static_cast<void>(server.executor("modles")),
                             doctest::Contains{"[executors.modles]"}, config_error);
    }
}

TEST_CASE("a step copies what is named and moves what is taken, and destroys each once") {
    const auto shared = std::make_shared<std::string>("c");
    test_server server;
    server.get("/forms", [&]() -> task<std::string> {
        std::string copied = "a";
        auto moved = std::make_unique<std::string>("b");
        auto owning = [shared] { return *shared; };
        std::string text = co_await server.executor().run(doubled, copied);
        text += co_await server.executor().run([](std::unique_ptr<std::string> own) { return *own; },
                                               take(moved));
        text += co_await server.executor().run(owning);
        text += co_await server.executor().run(take(owning));
        co_return text + copied + (moved ? "" : " moved");
    });
    CHECK(server.fetch("/forms").body == "aabcca moved");
    CHECK(shared.use_count() == 1);
}

TEST_CASE("what a step throws comes out of the co_await") {
    test_server server;
    server.get("/missing", [&]() -> task<> {
        co_await server.executor().run([] { throw problem{status::not_found, "no such model"}; });
    });
    const http_response answer = server.fetch("/missing");
    CHECK(answer.status == 404);
    CHECK(answer.mentions("no such model"));
}

TEST_CASE("steps run side by side") {
    test_server server;
    gate& work = server.make_gate();
    server.get("/both", [&]() -> task<std::string> {
        const auto part = [&work](int number) {
            work.pass();
            return std::to_string(number);
        };
        auto both = when_all(server.executor().run(part, 1), server.executor().run(part, 2));
        const auto [first, second] = co_await std::move(both);
        co_return first + second;
    });
    http_client client = server.begin("/both");
    work.wait_for_arrivals(2);
    work.open();
    CHECK(client.read().body == "12");
}

TEST_CASE("a step that fails stops its siblings, and is the answer") {
    test_server server;
    server.get("/both", [&]() -> task<> {
        auto both = when_all(server.executor().run(wait_for_stop),
                             server.executor().run([] { throw problem{status::conflict}; }));
        co_await std::move(both);
    });
    CHECK(server.fetch("/both").status == 409);
}

TEST_CASE("a heavy handler's step on its own executor needs no second worker") {
    test_server server{{one_worker}};
    server.get("/nested", {.executor = "default"},
               [&]() -> task<std::string> { co_return co_await server.executor().run(own_thread_name); });
    CHECK(server.fetch("/nested").body == "default-0");
}

TEST_CASE("steps are admitted as heavy routes are, at their route's priority") {
    test_server server{{one_worker, {"executors.default.max_queue", 1}}};
    worker_hold hold{server};
    const auto one_step = [&]() -> task<> { co_await server.executor().run([] {}); };
    server.get("/normal", one_step);
    server.get("/urgent", {.priority = priority::high}, one_step);
    server.get("/fallback", [&]() -> task<std::string> {
        try {
            co_return co_await server.executor().run([] { return "fresh"; });
        } catch (const overloaded&) {
            co_return "cached";
        }
    });
    hold.take();
    http_client normal = server.begin("/normal");
    expect_busy(server.fetch("/normal"), "executors.default.max_queue");
    CHECK(server.fetch("/fallback").body == "cached");

    http_client urgent = server.begin("/urgent");
    expect_busy(normal.read(), "executors.default.max_queue");
    hold.release();
    CHECK(urgent.read().status == 204);
}

TEST_CASE("a queued step that is no longer wanted never runs") {
    std::atomic<int> runs = 0;
    test_server server{{one_worker, {"executors.default.deadline_ms", 100}}, clock_kind::manual};
    worker_hold hold{server};
    server.get("/step", [&]() -> task<> {
        co_await sleep_for(60ms);
        co_await server.executor().run([&runs] { ++runs; });
    });
    server.get("/last", {.executor = "default"}, [] {});
    hold.take();
    http_client client = server.begin("/step");
    SUBCASE("as the deadline, which counts from the request, has passed") {
        server.advance(60ms);
        server.advance(40ms);
        expect_busy(client.read(), "executors.default.deadline_ms");
    }
    SUBCASE("as its client sends FIN") {
        server.advance(60ms);
        client.half_close();
        CHECK(client.read().status == 499);
    }
    SUBCASE("as its client sent FIN before") {
        client.half_close();
        server.advance(60ms);
        CHECK(client.read().status == 499);
    }
    SUBCASE("as its client resets") {
        server.advance(60ms);
        client.reset();
        server.settle();
    }
    hold.release();
    CHECK(server.fetch("/last").status == 204);
    CHECK(runs == 0);
}

TEST_CASE("a running step that is stopped has its client answered at once, and is still waited for") {
    std::promise<stop_reason> reason;
    test_server server{{}, clock_kind::manual};
    gate& work = server.make_gate();
    server.get("/step", {.deadline = 100ms}, [&](const request& req) -> task<> {
        co_await server.executor().run([&](const std::stop_token& stop) {
            work.pass();
            wait_for_stop(stop);
            reason.set_value(req.stop_reason());
        });
    });
    http_client client = server.begin("/step");
    work.wait_for_arrivals(1);
    stop_reason expected = stop_reason::client_gone;
    SUBCASE("by the deadline") {
        expected = stop_reason::deadline;
        server.advance(100ms);
        CHECK(client.read().status == 504);
    }
    SUBCASE("by FIN") {
        client.half_close();
        CHECK(client.read().status == 499);
    }
    SUBCASE("by a reset") {
        client.reset();
        server.settle();
    }
    work.open();
    CHECK(reason.get_future().get() == expected);
}

TEST_CASE("a step that overruns its executor's deadline gives 504 at once, wherever its handler runs") {
    test_server server{{{"executors.models.deadline_ms", 100}, {"executors.models.threads", 2}},
                       clock_kind::manual};
    gate& work = server.make_gate();
    const auto handler = [&]() -> task<> { co_await server.executor("models").run(work.task()); };
    server.get("/light", handler);
    server.get("/heavy", {.executor = "default"}, handler);
    http_client light = server.begin("/light");
    http_client heavy = server.begin("/heavy");
    work.wait_for_arrivals(2);
    server.advance(100ms);
    CHECK(light.read().status == 504);
    CHECK(heavy.read().status == 504);
}

}  // namespace
}  // namespace sluice::testing
