#include "http/routing/handler_placement.hpp"

#include <doctest/doctest.h>

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

struct placed_route : handler_placement {
    placed_route() { allow_moving(); }

    /// Runs that many requests 10 ms apart, measured if a server would. Gives the changes of place.
    int serve(int count, handler_run each) {
        int changes = 0;
        for (; count > 0; --count) {
            now += 10ms;
            if (where() != place::unwatched) {
                changes += record(each, now) == change::none ? 0 : 1;
            } else if (each.total() >= long_run) {
                on_unmeasured_long_run(each.total());
            }
        }
        return changes;
    }

    async::time_point now{1h};
};

constexpr handler_run cheap_run{.computed = 5us};

TEST_CASE("a cheap route is soon no longer measured, also after its thread was preempted") {
    placed_route route;
    CHECK(route.serve(64, cheap_run) == 0);
    CHECK(route.where() == handler_placement::place::unwatched);
    route.on_unmeasured_long_run(100ms);
    CHECK(route.where() == handler_placement::place::watched);
    CHECK(route.serve(2000, cheap_run) == 0);
    CHECK(route.where() == handler_placement::place::unwatched);
}

TEST_CASE("a route moves to the workers that suit what it does") {
    placed_route route;
    CHECK(route.serve(4, {.computed = 2ms}) == 0);
    CHECK(route.serve(1, {.computed = 2ms}) == 1);
    CHECK(route.where() == handler_placement::place::cpu_workers);
    CHECK(route.serve(3, {.computed = 50us, .blocked = 30ms}) == 0);
    CHECK(route.where() == handler_placement::place::waiting_workers);
}

TEST_CASE("a route that is slow only now and then moves, and soon stops coming back") {
    placed_route route;
    int changes = 0;
    for (int round = 0; round < 50; ++round) {
        changes += route.serve(1000, cheap_run) + route.serve(1, {.blocked = 100ms});
    }
    CHECK(route.has_moved());
    CHECK(changes <= 7);
}

TEST_CASE("a route that has become cheap comes back") {
    placed_route route;
    route.serve(1, {.blocked = 30ms});
    CHECK(route.serve(199, cheap_run) == 0);
    CHECK(route.serve(1, cheap_run) == 1);
    CHECK_FALSE(route.has_moved());
}

TEST_CASE("a fixed route stays") {
    placed_route route;
    route.serve(1, {.blocked = 30ms});
    CHECK(route.fix() == handler_placement::change::returned);
    CHECK(route.serve(10, {.blocked = 30ms}) == 0);
    CHECK(route.where() == handler_placement::place::fixed);
}

}  // namespace
}  // namespace sluice::detail
