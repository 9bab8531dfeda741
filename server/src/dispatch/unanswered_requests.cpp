#include "dispatch/unanswered_requests.hpp"

#include <algorithm>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// An upload has a timeout of its own, and a client that sends `Prefer` may have asked to wait.
bool is_expected_to_wait(const exchange& waiting) {
    const timeline& times = waiting.request.context.times;
    return (times.time_of(moment::body_wanted) && !times.time_of(moment::body_read)) ||
           waiting.request.header("Prefer");
}

}  // namespace

[[gnu::noinline]] void unanswered_requests::add(entry& listed, const exchange& waiting) {
    const route& matched = *waiting.matched();
    if (matched.options.endless != true) {
        by_route_.resize(std::max(by_route_.size(), matched.number));
        listed.waiting = &waiting;
        by_route_[matched.number - 1].push_back(listed);
    }
}

std::vector<overdue_request> unanswered_requests::older_than(async::duration age,
                                                             async::time_point now) const {
    constexpr int max_skipped = 64;
    std::vector<overdue_request> found;
    for (const auto& of_route : by_route_) {
        auto each = of_route.begin();
        for (int skipped = 0; skipped < max_skipped && each != of_route.end(); ++skipped, ++each) {
            const exchange& waiting = *each->waiting;
            if (now - waiting.arrival >= age && !is_expected_to_wait(waiting)) {
                found.push_back({waiting.matched(), waiting.arrival,
                                 blame_longest_part(waiting, failure_kind::timed_out, now)});
                break;
            }
        }
    }
    return found;
}

}  // namespace sluice::detail
