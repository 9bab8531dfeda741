#include "http/refusal.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include <sluice/io/detail/entropy.hpp>

#include "http/response_access.hpp"

namespace sluice::detail {

namespace {

/// See `refusal_pacer`.
constexpr std::chrono::milliseconds max_refusal_delay{500};

refusal_reason reason_for(job_outcome outcome) noexcept {
    switch (outcome) {
        case job_outcome::queue_full:
            return refusal_reason::queue_full;
        case job_outcome::bytes_full:
            return refusal_reason::queue_bytes;
        case job_outcome::too_late:
            return refusal_reason::deadline;
        case job_outcome::impatient:
            return refusal_reason::patience;
        case job_outcome::expired:
            return refusal_reason::expired;
        case job_outcome::unavailable:
            return refusal_reason::no_workers;
        default:
            return refusal_reason::shed;
    }
}

/// Between one and two times the backlog, so that clients who were refused together do not return together.
long retry_after_seconds(async::duration backlog) {
    static thread_local std::minstd_rand random{static_cast<std::uint32_t>(random_bits())};
    const double seconds = std::clamp(std::chrono::duration<double>{backlog}.count(), 1.0, 60.0);
    return std::lround(seconds * std::uniform_real_distribution{1.0, 2.0}(random));
}

response make_refusal(refusal_reason reason, const std::string& detail, long retry_after,
                      async::duration max_delay) {
    response answer{problem{status::service_unavailable, detail}};
    answer.add_header("Retry-After", std::to_string(retry_after))
        .add_header("Refusal-Reason", name_of_refusal(reason));
    response_access::refusal(answer) = {reason,
                                        static_cast<std::uint16_t>(max_delay / std::chrono::milliseconds{1})};
    return answer;
}

}  // namespace

std::string_view name_of_refusal(refusal_reason reason) noexcept {
    static constexpr auto names = std::to_array<std::string_view>(
        {"", "queue_full", "queue_bytes", "deadline", "patience", "expired", "shed", "no_workers",
         "in_flight", "unread_bodies", "unsent_bytes", "memory", "open_files", "connections", "job_store",
         "upstream", "overloaded"});
    static_assert(names.size() == static_cast<std::size_t>(refusal_reason::overloaded) + 1);
    return names[static_cast<std::size_t>(reason)];
}

std::string_view explain_refusal(refusal_reason reason) noexcept {
    static constexpr auto texts = std::to_array<std::string_view>(
        {"", "The executor's queue was full (max_queue).",
         "Waiting jobs held too much memory (max_queue_bytes).",
         "It could not have finished by its deadline.",
         "Its client would have hung up before it had finished.",
         "Its deadline came too near while it waited.", "It lost its place in the queue to another job.",
         "No worker process could be reached.", "Its route had too many requests in flight (max_in_flight).",
         "Unread bodies held too much memory (limits.total_unread_bytes).",
         "Unsent responses held too much memory (limits.total_unsent_bytes).",
         "Memory was short, and its client would have held more than its part (limits.memory_bytes).",
         "There was no descriptor left for a file.", "There were too many connections (limits.connections).",
         "The store of background jobs was full or unusable.", "An upstream had no room for its call.",
         "Its steps were deadlocked, or its handler threw `overloaded`."});
    static_assert(texts.size() == static_cast<std::size_t>(refusal_reason::overloaded) + 1);
    return texts[static_cast<std::size_t>(reason)];
}

response refusal_answer(refusal_reason reason, const std::string& detail, async::duration backlog) {
    // A delay would keep the memory or the descriptor that is lacking.
    const bool may_wait = reason != refusal_reason::unread_bodies && reason != refusal_reason::open_files &&
                          reason != refusal_reason::connections && reason != refusal_reason::memory;
    return make_refusal(reason, detail, retry_after_seconds(backlog),
                        may_wait ? max_refusal_delay : async::duration{});
}

response memory_refusal() {
    return refusal_answer(
        refusal_reason::memory,
        "memory is short, and the client would hold more than its part (limits.memory_bytes)");
}

response refusal_answer(const job_refusal& refusal) {
    const refusal_reason reason = reason_for(refusal.outcome);

    const async::duration max_delay = std::min<async::duration>(
        max_refusal_delay, refusal.time_allowed.value_or(async::duration::max()) / 8 * 7);
    return make_refusal(reason, refusal.text, retry_after_seconds(refusal.backlog), max_delay);
}

}  // namespace sluice::detail
