#include <atomic>
#include <stdexcept>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// Nothing shows when the next turn has been set, so the clock moves on until it comes.
void advance_until(test_server& server, async::duration step, const std::function<bool()>& done) {
    wait_until([&] {
        if (done()) {
            return true;
        }
        server.clock.advance(step);
        return false;
    });
}

TEST_CASE("a periodic job runs on its executor, at most once in each interval") {
    std::atomic<int> runs = 0;
    test_server server{{{"executors.chores.threads", 1}}, clock_kind::manual};
    const async::time_point began = server.clock.now();
    server.every(1s, "chores", [&] {
        CHECK(own_thread_name() == "chores-0");
        CHECK(++runs <= (server.clock.now() - began) / 1s);
    });
    server.advance(999ms);
    CHECK(runs == 0);
    advance_until(server, 250ms, [&] { return runs >= 3; });
}

TEST_CASE("turns that come during a run are left out") {
    std::atomic<int> runs = 0;
    test_server server{{}, clock_kind::manual};
    gate& work = server.make_gate();
    server.every(1s, "default", [&] {
        ++runs;
        work.pass();
    });
    server.start();
    advance_until(server, 1s, [&] { return runs > 0; });
    for (int turn = 0; turn < 5; ++turn) {
        server.advance(1s);
    }
    work.open();
    wait_until([&] { return server.jobs("ran") >= 1; });
    server.settle();
    server.stop();
    server.wait();
    CHECK(runs == 1);
    CHECK(server.jobs("cancelled") == 0);
}

TEST_CASE("what a periodic job throws is logged, and it runs again") {
    test_server server{{}, clock_kind::manual};
    server.every(1s, "default", [] { throw std::runtime_error{"the disk is full"}; });
    server.start();
    advance_until(server, 1s, [&] { return server.logged.count("the disk is full") >= 2; });
    CHECK(server.logged.count("error: a periodic job on the executor 'default' failed") >= 2);
}

TEST_CASE("a stop sets the token of a periodic job, and waits for it") {
    std::atomic<bool> begun = false;
    bool ended = false;
    test_server server{{}, clock_kind::manual};
    server.every(1s, "default", [&](const std::stop_token& stop) {
        begun = true;
        wait_for_stop(stop);
        ended = true;
    });
    server.start();
    advance_until(server, 1s, [&] { return begun.load(); });
    server.stop();
    server.wait();
    CHECK(ended);
    CHECK(server.logged.count("failed") == 0);
}

TEST_CASE("a periodic job needs an interval, an executor and an app that has not started") {
    test_server server;
    CHECK_THROWS_AS(server.every(0s, "default", [] {}), config_error);
    SUBCASE("an executor") {
        server.every(1s, "chores", [] {});
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{"a periodic job uses the executor 'chores'"},
                             config_error);
    }
    SUBCASE("not started") {
        server.start();
        CHECK_THROWS_AS(server.every(1s, "default", [] {}), std::logic_error);
    }
}

}  // namespace
}  // namespace sluice::testing
