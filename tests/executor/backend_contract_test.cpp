#include <algorithm>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <sluice/executor/backend_contract.hpp>
#include <sluice/threadpool/priority_pool.hpp>

#ifdef SLUICE_TEST_TBB

#include "tbb_backend.hpp"
#endif

namespace sluice::testing {
namespace {

std::string broken_rules(const backend_registry& registry, const std::string& name,
                         const options& settings = {}) {
    return fmt::format("{}", fmt::join(check_backend(registry, name, settings), "\n"));
}

TEST_CASE("every built-in backend keeps the contract") {
    const backend_registry registry;
    for (const std::string& name : registry.names()) {
        CAPTURE(name);
        CHECK(broken_rules(registry, name) == "");
    }
    CHECK(broken_rules(registry, "sharded", {{"placement", "round_robin"}}) == "");
    CHECK(broken_rules(registry, "priority", {{"max_threads", 4}}) == "");
}

TEST_CASE("a pool that was handed over keeps the contract") {
    threadpool::priority_pool pool{{.threads = 2}};
    backend_registry registry;
    registry.add("ours", 2, [&](ticket work) { pool.post(0, std::move(work)); });
    CHECK(broken_rules(registry, "ours") == "");
}

#ifdef SLUICE_TEST_TBB
TEST_CASE("the example backend on oneTBB keeps the contract") {
    backend_registry registry;
    registry.add<tbb_backend>("tbb");
    CHECK(broken_rules(registry, "tbb") == "");
}
#endif

TEST_CASE("the contract names the rule that a faulty backend breaks") {
    threadpool::priority_pool pool{{.threads = 1}};
    backend_registry registry;
    const auto breaks = [&](std::string_view rule) {
        const auto broken = check_backend(registry, "faulty", {}, std::chrono::milliseconds{300});
        return std::ranges::any_of(broken, [&](const std::string& text) { return text.starts_with(rule); });
    };

    SUBCASE("it drops tickets") {
        registry.add("faulty", 1, [](ticket) {});
        CHECK(breaks("every ticket is called"));
    }
    SUBCASE("it has fewer workers than it says") {
        registry.add("faulty", 2, [&](ticket work) { pool.post(0, std::move(work)); });
        CHECK(breaks("as many jobs run at once"));
    }
    SUBCASE("it runs jobs inside submit") {
        registry.add("faulty", 1, [](ticket work) { work(); });
        CHECK(breaks("submit() returns"));
    }
    SUBCASE("it only claims priorities") {
        struct first_come final : backend {
            explicit first_come(const backend_setup&) {}
            void submit(ticket work) override { pool.post(0, std::move(work)); }
            [[nodiscard]] std::size_t concurrency() const noexcept override { return 1; }
            [[nodiscard]] bool has_priorities() const noexcept override { return true; }

            threadpool::priority_pool pool{{.threads = 1}};
        };
        registry.add<first_come>("faulty");
        CHECK(breaks("with has_priorities()"));
    }
}

}  // namespace
}  // namespace sluice::testing
