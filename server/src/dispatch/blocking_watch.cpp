#include "dispatch/blocking_watch.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <sluice/async/detail/loop_loan.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// What the present thread has used so far.
struct thread_usage {
    thread_usage() noexcept {
        rusage counts{};
        ::getrusage(RUSAGE_THREAD, &counts);
        sleeps = counts.ru_nvcsw;
    }

    [[nodiscard]] handler_run since(const thread_usage& earlier) const noexcept {
        const async::duration own = computed - earlier.computed;
        return {own, sleeps > earlier.sleeps ? std::max(at - earlier.at, own) - own : async::duration{}};
    }

    async::duration computed = threadpool::detail::cpu_time();
    long sleeps = 0;
    async::time_point at = std::chrono::steady_clock::now();
};

void log_placement(const route& matched, handler_placement::change made, const async::logger& log) {
    if (made == handler_placement::change::moved) {
        log.warn(fmt::format("{} {}", describe_move(matched), cure_for_move));
    } else if (made == handler_placement::change::returned) {
        log.info(fmt::format("{} runs on the I/O threads again", matched.name()));
    }
}

}  // namespace

response call_watched(exchange& asked, bool has_large_body) {
    const route& matched = *asked.matched();
    const async::detail::loop_loan loan{asked.loop()};
    const thread_usage before;
    response answer = asked.endpoint.call_plain();
    const handler_run run = thread_usage{}.since(before);
    const async::logger& log = asked.owner().served().log;
    if (loan.was_used()) {  // It starts tasks or timers, which share its data without a lock.
        log_placement(matched, matched.placement.fix(), log);
    } else if (!has_large_body || run.mostly_blocks()) {
        log_placement(matched, matched.placement.record(run, asked.loop().now()), log);
    }
    return answer;
}

std::string describe_move(const route& moved) {
    const bool waits = moved.placement.where() == handler_placement::place::waiting_workers;
    return fmt::format("The light route {} {} for {} ms, so its requests have moved to workers.",
                       moved.name(), waits ? "blocks" : "computes",
                       std::chrono::ceil<std::chrono::milliseconds>(moved.placement.last_cost()).count());
}

void warn_of_blocking(const route& culprit, async::duration held, const dispatcher& thread) {
    const async::time_point now = thread.context().recent_now();
    culprit.blocked_at = now;
    culprit.blocked_for = held;
    if (culprit.blocking_warnings.allows(now)) {
        thread.served().log.warn(
            fmt::format("{} held its I/O thread for {} ms, and other requests had to wait. To make the route "
                        "heavy, give it the option {{.executor = \"default\"}}",
                        culprit.name(), held / std::chrono::milliseconds{1}));
    }
}

}  // namespace sluice::detail
