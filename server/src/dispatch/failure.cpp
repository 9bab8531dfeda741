#include "dispatch/failure.hpp"

#include <algorithm>
#include <map>

#include <sluice/executor/executor.hpp>
#include <sluice/server/background.hpp>

#include "dispatch/exchange.hpp"
#include "http/phases.hpp"

namespace sluice::detail {

namespace {

std::string executor_of(const exchange& failed) {
    const route* const matched = failed.matched();
    return matched && matched->executor ? matched->executor->name() : "";
}

/// Null unless the last step or call to end has failed, and is of that kind.
const activity* last_if_failed(const exchange& failed, activity::kind wanted) {
    const activity* last = nullptr;
    for (const activity* const each : failed.request.context.times.activities()) {
        if (each->type != activity::kind::span && (!last || each->end >= last->end)) {
            last = each;
        }
    }
    return last && last->has_failed && last->type == wanted ? last : nullptr;
}

/// Whether the deadline was used up before the request came to the queue, as by its middleware.
bool came_late(const exchange& failed, async::time_point now) noexcept {
    const async::time_point queued =
        failed.request.context.times.time_of(moment::queued).value_or(failed.arrival);
    const async::time_point deadline = std::min(failed.request.context.deadline.load(), now);
    return queued - failed.arrival >
           std::max<async::duration>((deadline - failed.arrival) / 2, std::chrono::milliseconds{10});
}

failure blame_refusal(const exchange& failed, refusal_reason reason) {
    using enum failure_cause;
    constexpr failure_kind kind = failure_kind::refused;
    switch (reason) {
        case refusal_reason::in_flight:
            return {kind, in_flight};
        case refusal_reason::unread_bodies:
        case refusal_reason::unsent_bytes:
        case refusal_reason::memory:
            return {kind, memory};
        case refusal_reason::open_files:
            return {kind, open_files};
        case refusal_reason::connections:
            return {kind, connections};
        case refusal_reason::job_store:
            return {kind, job_store};
        case refusal_reason::no_workers:
            return {kind, no_workers, executor_of(failed)};
        case refusal_reason::overloaded:
            return {kind, handler, executor_of(failed)};
        case refusal_reason::upstream: {
            const activity* const last = last_if_failed(failed, activity::kind::call);
            return {kind, call, last ? last->name : ""};
        }
        default:
            if (failed.endpoint.makes_job()) {
                return {kind, job_store};
            }
            const activity* const last = last_if_failed(failed, activity::kind::step);
            return {kind, queue, last ? last->name : executor_of(failed)};
    }
}

failure blame_error(const exchange& failed, failure_kind kind) {
    if (failed.endpoint.has_lost_worker()) {
        return {kind, failure_cause::worker_lost, executor_of(failed)};
    }
    if (const activity* const last = last_if_failed(failed, activity::kind::call)) {
        return {kind, failure_cause::call, last->name};
    }
    return {kind, failure_cause::handler, executor_of(failed)};
}

}  // namespace

failure blame_longest_part(const exchange& failed, failure_kind kind, async::time_point now) {
    using enum failure_cause;
    const request_context& context = failed.request.context;
    const failure own{kind, handler, executor_of(failed)};
    std::map<failure, async::duration> spent{{own, failed.age_at(now)}};
    const auto move_to = [&](const failure& place, async::duration took) {
        spent[place] += took;
        spent[own] -= took;
    };
    for_each_phase(context.times, now, [&](const phase& each) {
        if (each.name == "body" || each.name == "queue") {
            move_to(each.name == "body" ? failure{kind, upload} : failure{kind, queue, own.source},
                    each.end - each.start);
        }
    });
    for_each_activity(context, now, [&](const activity& each) {
        const async::duration took = each.end - each.start;
        if (each.type == activity::kind::call) {
            move_to({kind, call, each.name}, took);
        } else if (each.type == activity::kind::step) {
            move_to({kind, queue, each.name}, each.waited);
            move_to({kind, handler, each.name}, took - each.waited);
        }
    });
    const auto longest = std::ranges::max_element(spent, {}, [](const auto& each) { return each.second; });
    return longest->first;
}

failure blame_answer(const exchange& failed, status code, refusal_reason reason, async::time_point now) {
    if ((reason == refusal_reason::deadline || reason == refusal_reason::expired) && came_late(failed, now)) {
        return blame_longest_part(failed, failure_kind::timed_out, now);
    }
    if (reason != refusal_reason::none) {
        return blame_refusal(failed, reason);
    }
    if (code == status::too_many_requests) {
        failure passed_on = blame_error(failed, failure_kind::refused);
        return passed_on.cause == failure_cause::call
                   ? passed_on
                   : failure{failure_kind::refused, failure_cause::rate_limit};
    }
    if (code == status::request_timeout || failed.is_cut_off) {
        return {failed.is_cut_off ? failure_kind::hung_up : failure_kind::timed_out, failure_cause::upload};
    }
    if (code == status::gateway_timeout && failed.endpoint.makes_job() &&
        !failed.matched()->handler.background->options.on_request) {
        return {failure_kind::timed_out, failure_cause::job_store};
    }
    if (code == client_closed_request) {
        return blame_longest_part(failed, failure_kind::hung_up, now);
    }
    if (code != status::gateway_timeout) {
        return blame_error(failed, failure_kind::error);
    }
    failure error = blame_error(failed, failure_kind::timed_out);
    return error.cause == failure_cause::call ? error
                                              : blame_longest_part(failed, failure_kind::timed_out, now);
}

failure blame_stream(const exchange& failed) {
    const activity* const step = last_if_failed(failed, activity::kind::step);
    const bool was_refused = step && step->waited == step->end - step->start;
    return was_refused ? failure{failure_kind::refused, failure_cause::queue, step->name}
                       : blame_error(failed, failure_kind::broken);
}

}  // namespace sluice::detail
