#include "batching/batch_plan.hpp"

#include <doctest/doctest.h>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;
using detail::batch_candidate;

/// It takes 20 ms, and half a millisecond for each item.
struct planned_function final : detail::batch_function {
    planned_function() {
        max_size = 32;
        for (const unsigned size : {1U, 4U, 16U, 32U}) {
            costs.learn(size, 20ms + 500us * size, {});
        }
    }
    [[nodiscard]] std::unique_ptr<detail::batch_call> make_call() const override { return nullptr; }

    [[nodiscard]] detail::batch_plan plan(const batch_candidate& first, std::size_t others,
                                          async::duration left) const {
        std::vector<batch_candidate> all(others + 1, {left, 200ms, 1});
        all.front() = first;
        return detail::plan_batch(all, *this, costs, false);
    }

    detail::batch_costs costs;
};

TEST_CASE("costs are interpolated between the sizes that were seen") {
    detail::batch_costs costs;
    costs.learn(1, 12ms, {});
    CHECK(costs.cautious(64) > 10 * costs.hopeful(64));
    costs.learn(4, 40ms, {});
    costs.learn(16, 52ms, {});
    CHECK(std::chrono::round<std::chrono::milliseconds>(costs.cautious(10) / 1.1) == 46ms);

    costs.learn(64, 5s, {});
    costs.learn(16, 52ms, async::time_point{2s});
    CHECK(costs.hopeful(64) < 100ms);
}

TEST_CASE("a batch is as small as its first member needs, unless that would make others late") {
    const planned_function function;
    CHECK(function.plan({100ms, 200ms, 1}, 40, 150ms).members.size() == 32);

    const detail::batch_plan small = function.plan({25ms, 200ms, 1}, 20, 150ms);
    CHECK(small.members.front() == 0);
    CHECK(small.members.size() == 5);

    const detail::batch_plan overloaded = function.plan({25ms, 200ms, 1}, 60, 50ms);
    CHECK(overloaded.members.front() == 1);
    CHECK(overloaded.members.size() == 32);

    CHECK(function.plan({25ms, 30ms, 1}, 60, 50ms).members.front() == 0);
}

}  // namespace
}  // namespace sluice::testing
