#include "pacing/cpu_budget.hpp"

#include <algorithm>

#include "pacing/quota_shares.hpp"

namespace sluice::detail {

void cpu_budget::record(async::time_point now, async::duration used) {
    constexpr std::chrono::microseconds resolution{200};
    if (samples_.size() > 1 && samples_.back().at - samples_[samples_.size() - 2].at < resolution) {
        samples_.pop_back();
    }
    samples_.push_back({now, used});
    while (samples_.size() > 1 && samples_[1].at <= now - limit_.period) {
        samples_.pop_front();
    }
    std::erase_if(running_, [now](const running_job& each) { return each.expected_end <= now; });
}

async::duration cpu_budget::delay_for(async::duration cost) const noexcept {
    constexpr std::chrono::microseconds shortest{500};
    constexpr std::chrono::milliseconds longest{5};
    if (now() >= owed_from_ && static_cast<double>(running_.size()) < min_worker_share * limit_.cpus()) {
        return {};
    }
    const auto oversized =
        static_cast<double>(std::ranges::count(running_, true, &running_job::is_oversized));
    if (is_oversized(cost) && oversized > 0 && oversized + 1 > limit_.cpus()) {
        return longest;
    }
    const async::duration peak = is_oversized(cost) ? used_since(now() - limit_.period) : peak_with(cost);
    if (peak <= allowance()) {
        return {};
    }
    return std::clamp<async::duration>(scaled(peak - allowance(), 1 / std::max(limit_.cpus(), 1.0)), shortest,
                                       longest);
}

async::time_point cpu_budget::on_start(async::duration cost) {
    constexpr std::chrono::milliseconds max_credit{2};
    const async::duration paid_for = scaled(cost, 1 / (min_worker_share * limit_.cpus()));
    owed_from_ = std::min(std::max(owed_from_, now() - max_credit) + paid_for,
                          now() + std::max<async::duration>(paid_for, 2 * limit_.period));
    const async::duration expected =
        is_oversized(cost) ? scaled(cost, 1 / std::min(limit_.cpus(), 1.0)) : cost;
    return running_.emplace_back(running_job{now() + expected, is_oversized(cost)}).expected_end;
}

void cpu_budget::on_finish(async::time_point expected_end) noexcept {
    if (const auto found = std::ranges::find(running_, expected_end, &running_job::expected_end);
        found != running_.end()) {
        running_.erase(found);
    }
}

async::duration cpu_budget::allowance() const noexcept {
    return scaled(limit_.quota, usable_share);
}

async::duration cpu_budget::used_since(async::time_point start) const noexcept {
    const auto after = std::ranges::upper_bound(samples_, start, {}, &sample::at);
    if (after == samples_.end() || after == samples_.begin()) {
        return after == samples_.end() ? async::duration{} : samples_.back().used - after->used;
    }
    const sample& before = *std::prev(after);
    const double part = std::chrono::duration<double>{after->at - start} / (after->at - before.at);
    return samples_.back().used - after->used + scaled(after->used - before.used, part);
}

/// The most CPU time in any period that would end while the job runs.
async::duration cpu_budget::peak_with(async::duration cost) const noexcept {
    constexpr int steps = 8;
    async::duration peak{};
    for (int step = 1; step <= steps; ++step) {
        const async::duration ahead = std::min<async::duration>(cost, limit_.period) * step / steps;
        async::duration total = used_since(now() + ahead - limit_.period) + ahead;
        for (const running_job& other : running_) {
            total += std::min(other.expected_end - now(), ahead);
        }
        peak = std::max(peak, total);
    }
    return peak;
}

}  // namespace sluice::detail
