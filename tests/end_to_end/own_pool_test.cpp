#include <stdexcept>

#include <sluice/async/scheduler.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

const options::assignment on_own_pool{"executors.default.backend", "own"};

TEST_CASE("a pool that is handed over runs the work, behind the executor's bounds and cancellation") {
    async::scheduler pool;
    test_server server{{on_own_pool, {"executors.default.max_queue", 1}}};
    server.backends().add("own", 2, [&pool](ticket work) { pool.post(std::move(work)); });
    server.get("/where", {.executor = "default"},
               [](const request& req) { return std::string{req.backend()} + " " + own_thread_name(); });
    http_client first = server.begin("/where");
    http_client second = server.begin("/where");
    http_client leaver = server.begin("/where");
    expect_busy(server.fetch("/where"), "executors.default.max_queue");
    leaver.half_close();
    CHECK(leaver.read().status == 499);

    CHECK(pool.poll() == 3);
    CHECK(first.read().body == "own " + own_thread_name());
    CHECK(second.read().status == 200);
    CHECK(server.jobs("ran") == 2);
}

TEST_CASE("work that a pool drops, or throws at, is shed") {
    test_server server{{on_own_pool}};
    server.backends().add("own", 1, [](ticket work) {
        if (work.level() == priority::low) {
            throw std::runtime_error{"the pool is full"};
        }
    });
    server.get("/dropped", {.executor = "default"}, [] {});
    server.get("/thrown", {.executor = "default", .priority = priority::low}, [] {});
    expect_busy(server.fetch("/dropped"), "'default'");
    expect_busy(server.fetch("/thrown"), "'default'");
    CHECK(server.jobs("shed") == 2);
    CHECK(server.logged.count("the pool is full") == 1);
}

TEST_CASE("a ticket that outlives its app does nothing") {
    async::scheduler pool;
    bool ran = false;
    {
        test_server server{{on_own_pool}};
        server.backends().add("own", 1, [&pool](ticket work) { pool.post(std::move(work)); });
        server.get("/work", {.executor = "default"}, [&] { ran = true; });
        server.begin("/work").reset();
    }
    CHECK(pool.poll() == 1);
    CHECK_FALSE(ran);
}

TEST_CASE("a pool cannot take the name of another backend") {
    test_server server;
    CHECK_THROWS_WITH_AS(server.backends().add("priority", 1, [](ticket work) { work(); }),
                         doctest::Contains{"priority"}, config_error);
}

}  // namespace
}  // namespace sluice::testing
