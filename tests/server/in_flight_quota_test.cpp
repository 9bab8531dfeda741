#include "dispatch/in_flight_quota.hpp"

#include <random>

#include <doctest/doctest.h>

namespace sluice::detail {
namespace {

TEST_CASE("threads never pass a route's limit together, and lose only a few places of a large one") {
    for (const std::size_t limit : {1U, 5U, 16'383U, 16'385U, 65'536U}) {
        route counted{{"GET"}, route_pattern{"/"}, {}, {}};
        std::vector<std::pair<in_flight_quota, std::size_t>> threads(4, {in_flight_quota{1}, 0});
        const std::size_t may_be_lost = limit < 16'384 ? 0 : 14 * threads.size();
        std::mt19937 random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
        std::size_t total = 0;
        std::size_t refusals = 0;
        for (std::size_t step = 0; step < 3 * limit + 1000; ++step) {
            auto& [quota, own] = threads[random() % threads.size()];
            if (own > 0 && random() % 4 == 0) {
                quota.leave(counted, limit);
                --own;
                --total;
            } else if (quota.try_enter(counted, limit)) {
                ++own;
                REQUIRE(++total <= limit);
            } else {
                ++refusals;
                REQUIRE(total + may_be_lost >= limit);
            }
        }
        CHECK(refusals > 0);
    }
}

}  // namespace
}  // namespace sluice::detail
