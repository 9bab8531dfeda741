#include <system_error>

#include <sluice/async/timer.hpp>

#include "process.hpp"
#include "server_support/test_server.hpp"
#include "support/lowered_limit.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("whichever descriptor cannot be had, the start says so and leaks none" *
          doctest::skip{sanitizer_needs_descriptors}) {
    const std::ptrdiff_t before = count_own("fd");
    int failures = 0;
    for (bool started = false; !started; ++failures) {
        try {
            const lowered_limit few{RLIMIT_NOFILE, static_cast<rlim_t>(3 + failures)};
            test_server{{{"server.io_threads", 2}}}.start();
            started = true;
        } catch (const std::system_error& failure) {
            CHECK(failure.code() == std::errc::too_many_files_open);
        }
        REQUIRE(count_own("fd") == before);
    }
    CHECK(failures > 10);
}

TEST_CASE("a request that needs a descriptor fails alone, and works once there is one" *
          doctest::skip{sanitizer_needs_descriptors}) {
    test_server server{{one_worker, {"limits.body_memory_bytes", 5000}}};
    server.get("/waits", {.executor = "default"}, []() -> task<> { co_await sleep_for(0ms); });
    const std::string spilled(6000, 'x');
    http_client uploader = server.connect();
    http_client other = server.connect();
    server.settle();
    {
        const descriptor_shortage shortage;
        CHECK(uploader.post("/echo", spilled).status == 507);
        CHECK(other.get("/waits").status == 500);
        CHECK(other.get("/hello").status == 200);
    }
    CHECK(server.logged.count("Too many open files") == 2);
    CHECK((other.post("/echo", spilled).body == spilled));
    CHECK(other.get("/waits").status == 204);
}

}  // namespace
}  // namespace sluice::testing
