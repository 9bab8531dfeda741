#include "dispatch/light_admission.hpp"

#include <algorithm>

#include <sluice/executor/detail/step_refused.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// An executor's own text would name its settings, which these queues do not have.
response light_refusal(job_refusal why) {
    why.text = "the route is asked for more than the server can do";
    return refusal_answer(why);
}

}  // namespace

void light_admission::stage_cost::add(async::duration took) noexcept {
    if (!estimate) {
        estimate.reset(new (std::nothrow) cost_estimate);
    }
    if (estimate) {
        estimate->learn(took);
        is_cheap = took < costly && estimate->mean() < costly / 8;
    }
}

task<> light_admission::admit(exchange_ref waiting, async::unique_function<void()> begin) {
    constexpr std::chrono::milliseconds longest_hold{50};  // A long stream shares the thread from then on.
    const route& matched = *waiting->matched();
    const async::duration cost =
        cost_of(matched, stage::middleware).mean() + cost_of(matched, stage::handler).mean();
    // Longer than the request costs. Otherwise begun requests pile up, and evict each other from the CPU's
    // caches.
    const async::duration hold = std::min<async::duration>(cost * 3 / 2, longest_hold);
    job_options options = without_deadline(waiting->request.context.jobs);
    const caller from = waiting->caller_of_request();
    options.client = from.id;
    options.client_behind = from.client_behind(waiting->request);
    waiting->request.context.times.mark(moment::queued, waiting->loop().recent_now());
    try {
        const loop_admission::outcome admitted = co_await queue_.enter(options);
        if (const job_refusal* const why = std::get_if<job_refusal>(&admitted)) {
            waiting->respond(light_refusal(*why));
            co_return;
        }
        const auto until = std::chrono::steady_clock::now() + hold;  // Also under a manual clock.
        begin();
        async::io_context& loop = waiting->loop();
        bulk_queue& bulk = waiting->owner().bulk();
        while (waiting->phase() != request_phase::done && loop.get_scheduler().pending() > 0 &&
               std::chrono::steady_clock::now() < until) {
            if (bulk.is_awaited()) {  // Bulk work would make way for a task that only looks.
                co_await bulk_queue::behind_others{bulk};
            } else {
                co_await loop.schedule();
            }
        }
    } catch (...) {
        waiting->respond(answer_for_failed_wait(*waiting));
    }
}

response answer_for_failed_wait(const exchange& waiting) {
    try {
        throw;
    } catch (const step_refused& refused) {
        return light_refusal(refused.refusal);
    } catch (...) {
        return waiting.answer_for_exception();
    }
}

}  // namespace sluice::detail
