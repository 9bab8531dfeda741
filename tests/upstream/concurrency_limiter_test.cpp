#include "upstream/concurrency_limiter.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include <doctest/doctest.h>

namespace sluice::detail {
namespace {

/// All times are in seconds. The upstream serves its calls in order, and does not notice hang-ups.
struct upstream_shape {
    std::size_t workers;
    double cost;
    double calls_per_second;
    double timeout;
    bool is_uneven = false;
    /// Halfway through the first half, each call begins to take this many times as long.
    double slowdown = 1;
};

struct window_result {
    /// In the second half: the answers in time, as a share of the calls or of the capacity if that is less.
    double goodput = 0;
    bool has_limited = false;
};

/// The queue in front of the window is as short as in an overload: it holds the newest call.
window_result call_upstream(const upstream_shape& shape) {
    constexpr std::size_t max_connections = 256;
    const double length = std::max(40.0, 1000 * shape.cost);
    const auto at = [](double seconds) {
        return async::time_point{std::chrono::hours{1}} +
               std::chrono::duration_cast<async::duration>(std::chrono::duration<double>{seconds});
    };
    concurrency_limiter window;
    std::mt19937 random{11};
    std::multiset<double> free_at;
    while (free_at.size() < shape.workers) {
        free_at.insert(0);
    }
    std::multimap<double, std::pair<double, bool>> ends;  // Each has when it was sent, and if it is in time.
    window_result result;
    bool is_waiting = false;
    const auto has_room = [&] {
        return ends.size() < std::min(window.limit().value_or(SIZE_MAX), max_connections);
    };
    const auto send_waiting = [&](double now) {
        if (!is_waiting || !has_room()) {
            return;
        }
        is_waiting = false;
        const double cost = shape.cost * (now > length / 4 ? shape.slowdown : 1) *
                            (shape.is_uneven ? std::exponential_distribution{1.0}(random) : 1);
        const double done = std::max(now, free_at.extract(free_at.begin()).value()) + cost;
        free_at.insert(done);
        ends.emplace(std::min(done, now + shape.timeout), std::pair{now, done < now + shape.timeout});
    };
    for (double now = 0; now < length;) {
        now += std::exponential_distribution{shape.calls_per_second}(random);
        while (!ends.empty() && ends.begin()->first <= now) {
            const auto ended = ends.extract(ends.begin());
            const auto [sent, is_in_time] = ended.mapped();
            window.on_end(
                at(sent), at(ended.key()),
                is_in_time ? concurrency_limiter::ending::answered : concurrency_limiter::ending::lost);
            result.goodput += is_in_time && ended.key() > length / 2 ? 1 : 0;
            send_waiting(ended.key());
        }
        window.on_call(at(now), window.limit() && !has_room());
        result.has_limited = result.has_limited || window.limit();
        is_waiting = true;
        send_waiting(now);
    }
    const double capacity =
        static_cast<double>(std::min(shape.workers, max_connections)) / (shape.cost * shape.slowdown);
    result.goodput /= std::min(capacity, shape.calls_per_second) * length / 2;
    return result;
}

TEST_CASE("an upstream that queues its calls itself gets only as many as it can answer in time") {
    for (const std::size_t workers : {1U, 4U, 16U}) {
        for (const double cost : {0.02, 0.1, 1.0}) {
            for (const double load : {1.3, 3.0}) {
                for (const bool is_uneven : {false, true}) {
                    INFO(workers, " workers, ", cost, " s, load ", load, ", uneven ", is_uneven);
                    const double rate = load * static_cast<double>(workers) / cost;
                    CHECK(call_upstream({workers, cost, rate, 10 * cost, is_uneven}).goodput >
                          (workers == 1 ? 0.7 : 0.8));
                }
            }
        }
    }
}

TEST_CASE("an upstream that keeps up is not limited, even if it becomes slower") {
    CHECK_FALSE(call_upstream({8, 0.05, 110, 2, true}).has_limited);
    CHECK_FALSE(call_upstream({1000, 0.01, 100, 10, true}).has_limited);
    CHECK_FALSE(call_upstream({1000, 0.01, 100, 10, false, 100}).has_limited);
}

TEST_CASE("an upstream that has only become slower gets all its connections back") {
    CHECK(call_upstream({1000, 0.02, 600, 10, false, 40}).goodput > 0.9);
}

}  // namespace
}  // namespace sluice::detail
