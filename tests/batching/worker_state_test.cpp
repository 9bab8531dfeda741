#include <atomic>
#include <thread>

#include <sluice/sluice.hpp>
#include <sluice/threadpool/host_pool.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

struct census {
    std::atomic<int> made = 0;
    std::atomic<int> destroyed_at_home = 0;
};

class homebody {
public:
    explicit homebody(census& counts) : counts_{&counts} { ++counts.made; }
    ~homebody() { counts_->destroyed_at_home += is_at_home() ? 1 : 0; }
    homebody(const homebody&) = delete;
    homebody& operator=(const homebody&) = delete;

    [[nodiscard]] bool is_at_home() const { return home_ == std::this_thread::get_id(); }

private:
    census* counts_;
    std::thread::id home_ = std::this_thread::get_id();
};

void add_home_routes(app& served, census& counts) {
    const auto state = served.executor().per_worker([&counts] { return homebody{counts}; });
    const auto ask = [state] { return json{state->is_at_home()}; };
    served.get("/heavy", {.executor = "default"}, ask);
    served.get("/light", ask);
    served.get("/step",
               [ask, &served]() -> task<json<bool>> { co_return co_await served.executor().run(ask); });
}

TEST_CASE("each worker has its state before the app is ready, and destroys it itself") {
    for (const char* backend : {"priority", "sharded", "host"}) {
        CAPTURE(backend);
        census counts;
        {
            test_server server{{{"executors.default.backend", backend}}};
            add_home_routes(server, counts);
            server.start();
            CHECK(counts.made == 2);
            CHECK(server.fetch("/heavy").body == "true");
            CHECK(server.fetch("/step").body == "true");
            CHECK(server.fetch("/light").status == 500);
            CHECK(server.logged.count("per_worker state of executor 'default' on an I/O thread") == 1);

            server.reload(test_settings({{"executors.default.threads", 3}}));
            CHECK(counts.made == 5);
        }
        CHECK(counts.destroyed_at_home == 5);
    }
}

TEST_CASE("a factory that throws fails the start, or the reload, with its message") {
    std::atomic<bool> is_missing = true;
    const auto load = [&] { return is_missing ? throw std::runtime_error{"no model file"} : 7; };
    test_server failing;
    std::ignore = failing.executor().per_worker(load);
    CHECK_THROWS_WITH(failing.start(), "no model file");

    is_missing = false;
    test_server server;
    server.get("/", {.executor = "default"},
               [state = server.executor().per_worker(load)] { return json{*state}; });
    server.start();
    is_missing = true;
    CHECK_THROWS_WITH(server.reload(test_settings({one_worker})), "no model file");
    CHECK(server.fetch("/").body == "7");
}

TEST_CASE("on a thread that is not the executor's own, state is made at its first use") {
    census counts;
    {
        threadpool::host_pool pool{{.workers = 1}};
        for (const char* backend : {"ours", "inline"}) {
            test_server server{{{"executors.default.backend", backend}}};
            server.backends().add("ours", 1, [&](ticket work) { pool.submit(std::move(work)); });
            add_home_routes(server, counts);
            test_client client{server};
            const int before = counts.made;
            CHECK(client.get("/heavy").body() == "true");
            CHECK(client.get("/heavy").body() == "true");
            CHECK(counts.made == before + 1);
        }
    }
    CHECK(counts.destroyed_at_home == 2);
}

}  // namespace
}  // namespace sluice::testing
