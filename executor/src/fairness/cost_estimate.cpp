#include "fairness/cost_estimate.hpp"

#include <algorithm>

namespace sluice::detail {

async::duration cost_estimate::high() const noexcept {
    if (!high_) {
        async::duration highest{};
        high_.emplace();
        for (const async::duration cost : recent_) {
            high_ = std::max(*high_, std::min(cost, highest));
            highest = std::max(highest, cost);
        }
    }
    return *high_;
}

std::array<async::duration, 5> cost_estimate::last_five() const noexcept {
    std::array<async::duration, 5> costs{};
    for (std::size_t age = 0; age < costs.size(); ++age) {
        costs[age] = recent_[(samples_ + window - 1 - age) % window];
    }
    std::ranges::sort(costs);
    return costs;
}

void cost_estimate::learn(async::duration cost) noexcept {
    constexpr std::size_t memory = 16;
    recent_[samples_++ % window] = cost;
    mean_ += (cost - mean_) / static_cast<int>(std::min(samples_, memory));
    high_.reset();
}

void cost_estimate::start_over(async::duration cost) noexcept {
    recent_.fill(cost);
    mean_ = cost;
    high_.reset();
}

bool cost_estimate::take_probe(async::time_point now) noexcept {
    if (now < next_probe_) {
        return false;
    }
    postpone_probe(now);
    return true;
}

}  // namespace sluice::detail
