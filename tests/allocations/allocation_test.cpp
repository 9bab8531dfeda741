#include <cstdlib>

#include <sluice/middleware/cors.hpp>
#include <sluice/middleware/rate_limit.hpp>

#include "server_support/test_server.hpp"

namespace {
thread_local std::size_t allocations_here = 0;
}

// These stand in for glibc's, which `new` and Asio call.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
    ++allocations_here;
    return __libc_memalign(alignment, size);
}

void* malloc(std::size_t size) noexcept {
    return aligned_alloc(alignof(std::max_align_t), size);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace sluice::testing {
namespace {

TEST_CASE("once warm, a plain request allocates nothing, even if its thread sleeps before it") {
    // With the real clock, a slow run would also count what periodic timers allocate.
    test_server server{{}, clock_kind::manual};
    SUBCASE("without middleware") {}
    SUBCASE("behind middleware that never waits") {
        server.use(cors({.origins = {"https://app.example"}}));
        server.use(rate_limit({.requests = 1'000'000}));
        server.use([](const request&, response& answer) { answer.set_header("Cache-Control", "no-store"); });
    }
    server.get("/count", [] { return std::to_string(allocations_here); });
    http_client client = server.connect();
    const auto count_after = [&client](int requests) {
        for (int sent = 0; sent < requests; ++sent) {
            client.get("/count", "Origin: https://app.example\r\n");
        }
        return client.get("/count").body;
    };
    const std::string warm = count_after(100);
    CHECK(warm != "0");
    CHECK(count_after(1000) == warm);
}

}  // namespace
}  // namespace sluice::testing
