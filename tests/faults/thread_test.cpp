#include <sluice/middleware/access_log.hpp>

#include "process.hpp"
#include "server_support/test_server.hpp"
#include "support/thread_ration.hpp"

namespace sluice::testing {
namespace {

/// Why it could not start with that many threads. Empty if it could.
std::string start_failure(test_server& server, int threads) {
    const thread_ration ration{threads};
    try {
        server.start();
        return {};
    } catch (const std::runtime_error& failure) {
        return failure.what();
    }
}

TEST_CASE("whichever thread cannot start, the start says so and leaves nothing behind") {
    from_threads(1, [] {});  // A sanitizer starts a thread of its own with the first.
    const std::ptrdiff_t threads_before = count_own("task");
    const std::ptrdiff_t descriptors_before = count_own("fd");
    constexpr int needed = 6;  // Three for I/O, two workers and the control thread.
    for (const std::string backend : {"priority", "sharded", "host"}) {
        for (int allowed = 0; allowed < needed; ++allowed) {
            CAPTURE(backend);
            CAPTURE(allowed);
            test_server server{{{"server.io_threads", 3},
                                {"server.transport", "epoll"},
                                {"executors.default.backend", backend}}};
            const std::string failure = start_failure(server, allowed);
            CHECK((failure.find("cannot start") != std::string::npos &&
                   failure.find("thread") != std::string::npos));
            wait_until([&] { return count_own("task") <= threads_before; });
            server.wait();
        }
        test_server server{{{"server.io_threads", 3},
                            {"server.transport", "epoll"},
                            {"executors.default.backend", backend}}};
        CHECK(start_failure(server, needed).empty());
    }
    CHECK(count_own("fd") == descriptors_before);
}

TEST_CASE("a reload whose workers cannot start leaves the old ones at work") {
    test_server server;
    server.get("/backend", {.executor = "default"}, [](const request& req) { return req.backend(); });
    server.start();
    {
        const thread_ration ration{1};
        CHECK_THROWS_WITH(server.reload(test_settings({{"executors.default.backend", "host"}})),
                          doctest::Contains{"cannot start the thread"});
    }
    CHECK(server.fetch("/backend").body == "priority");
}

TEST_CASE("an access log whose thread cannot start keeps its lines until the app ends") {
    std::vector<std::string> lines;
    {
        test_server server;
        server.use(access_log({.write = [&](std::string_view line) { lines.emplace_back(line); }}));
        server.start();
        const thread_ration ration{0};
        CHECK(server.fetch("/hello").body == "hello");
    }
    CHECK(lines.size() == 1);
}

}  // namespace
}  // namespace sluice::testing
