#pragma once

#include <algorithm>
#include <string_view>

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/executor/detail/request_context.hpp>

namespace sluice::detail {

/// A part of a request's time that it has at most once.
struct phase {
    std::string_view name;
    async::time_point start;
    async::time_point end;
};

/// Calls `visit` for each phase that has begun. One that is still going on ends `now`.
template <class Visit>
void for_each_phase(const timeline& times, async::time_point now, Visit visit) {
    // A request can be answered while it waits, which ends the wait.
    const async::time_point end_of_waits = times.time_of(moment::sending).value_or(now);
    const auto visit_if_begun = [&](std::string_view name, moment from, moment until,
                                    async::time_point otherwise) {
        if (const auto start = times.time_of(from)) {
            visit(phase{name, *start, std::max(*start, times.time_of(until).value_or(otherwise))});
        }
    };
    visit_if_begun("body", moment::body_wanted, moment::body_read, end_of_waits);
    visit_if_begun("queue", moment::queued, moment::started, end_of_waits);
    visit_if_begun("run", moment::started, moment::finished, now);
    visit_if_begun("send", moment::sending, moment::done, now);
}

/// Calls `visit` for each step, call and span that has ended. On the request's I/O thread, it goes on with
/// the steps and calls that have not, which end `now`.
template <class Visit>
void for_each_activity(const request_context& context, async::time_point now, Visit visit) {
    for (const activity* const each : context.times.activities()) {
        visit(*each);
    }
    if (async::detail::is_current(*context.origin)) {
        for (const activity& each : context.times.unfinished_activities(now)) {
            visit(each);
        }
    }
}

[[nodiscard]] constexpr std::string_view name_of_kind(activity::kind type) noexcept {
    constexpr auto names = std::to_array<std::string_view>({"step", "call", "span"});
    return names[static_cast<std::size_t>(type)];
}

}  // namespace sluice::detail
