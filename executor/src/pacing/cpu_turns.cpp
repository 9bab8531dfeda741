#include "pacing/cpu_turns.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pacing/quota_shares.hpp"

namespace sluice::detail {

namespace {

/// A worker that wakes this much too late makes up for it.
constexpr std::chrono::milliseconds forgiven_lateness{2};

}  // namespace

void cpu_turns::set_limit(const threadpool::detail::cpu_limit& limit) noexcept {
    limit_ = limit;
    parallel_turns_ = static_cast<int>(std::ceil(limit.cpus()));
    // A period can hold one slice more than it has earned, for each of the turns that run together.
    const double slices = std::chrono::duration<double>{slice_ * parallel_turns_} / limit.quota;
    rate_ = limit.cpus() * std::clamp(0.97 - slices, 0.8, usable_share);
}

void cpu_turns::record(async::time_point now, async::duration used) noexcept {
    paid_until_ = std::max(paid_until_, std::exchange(now_, now) - forgiven_lateness) +
                  time_for(used - std::exchange(used_, used));
    // The kernel forgets an overrun too.
    paid_until_ = std::min(paid_until_, std::max(owed_from_, now) + limit_.period);
}

std::optional<cpu_turns::turn> cpu_turns::try_take(async::duration expected) noexcept {
    if (next_turn() > now_) {
        last_wait_ = now_;
        return std::nullopt;
    }
    --waiting_;
    return take_early(expected);
}

async::duration cpu_turns::time_to_next_try() const noexcept {
    // The end of a turn that is still open brings the next one forward.
    const async::duration wait = next_turn() - now_;
    return now_ < open_until_ ? std::min<async::duration>(wait, forgiven_lateness) : wait;
}

cpu_turns::turn cpu_turns::take_early(async::duration expected) noexcept {
    paid_until_ = std::max(paid_until_, now_ - forgiven_lateness) + time_for(expected);
    owed_from_ = now_ + time_at_least_share(expected);
    open_until_ = std::max(open_until_, now_ + std::max(expected, slice_) * 2);
    return {expected, ++turns_};
}

void cpu_turns::settle(const turn& ended, async::duration used) noexcept {
    paid_until_ -= time_for(ended.expected);  // `record` has counted what it has used.
    if (parallel_turns_ == 1 && ended.number == turns_) {
        open_until_ = {};
    }
    if (used > ended.expected || ended.number == turns_) {
        // However far the turn has overrun, the next pause stays short.
        owed_from_ =
            std::min(owed_from_ + time_at_least_share(used - ended.expected),
                     now_ + std::max(time_at_least_share(slice_), async::duration{2 * limit_.period}));
    }
}

bool cpu_turns::allows_burst(async::duration cost) const noexcept {
    return is_brief(cost) && now_ - last_wait_ > limit_.period && paid_until_ - now_ < limit_.period / 4;
}

bool cpu_turns::may_begin(async::duration cost, async::duration waited) const noexcept {
    // Jobs that compute for minutes must not keep all others from starting.
    const auto patience =
        std::min<async::duration>(2 * time_for(std::max(cost, slice_)), std::chrono::seconds{1});
    return waiting_ < 2 * parallel_turns_ || waited >= patience;
}

async::time_point cpu_turns::next_turn() const noexcept {
    return std::min(paid_until_ - time_for(slice_) * (parallel_turns_ - 1), owed_from_);
}

async::duration cpu_turns::time_for(async::duration cpu) const noexcept {
    return scaled(cpu, 1 / rate_);
}

async::duration cpu_turns::time_at_least_share(async::duration cpu) const noexcept {
    return scaled(cpu, 1 / (min_worker_share * limit_.cpus()));
}

}  // namespace sluice::detail
