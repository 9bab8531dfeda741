#include "queue/cost_estimate.hpp"

#include <algorithm>

namespace sluice::detail {

void cost_estimate::learn(async::duration cost) noexcept {
    constexpr std::size_t memory = 8;
    recent_[learnt_++ % recent_.size()] = cost;
    mean_ += (cost - mean_) / static_cast<int>(std::min(learnt_, memory));

    auto sorted = recent_;
    std::ranges::sort(sorted);
    typical_ = sorted[sorted.size() / 2];
}

void cost_estimate::start_over(async::duration cost) noexcept {
    recent_.fill(cost);
    learnt_ = 0;
    learn(cost);
}

bool cost_estimate::take_probe(async::time_point now) noexcept {
    if (now < next_probe_) {
        return false;
    }
    put_off_probe(now);
    return true;
}

}  // namespace sluice::detail
