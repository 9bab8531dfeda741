#include "batching/batch_plan.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

bool has_room(const batch_plan& plan, std::uint64_t weight, const batch_function& function) noexcept {
    // One that is too heavy for any batch runs alone.
    return plan.members.empty() ||
           (plan.members.size() < function.max_size &&
            (function.max_weight == 0 || plan.weight + weight <= function.max_weight));
}

class batch_planner {
public:
    batch_planner(std::span<const batch_candidate> candidates, const batch_function& function,
                  const batch_costs& costs) noexcept
        : candidates_{candidates}, function_{&function}, costs_{&costs} {}

    /// The first candidates that have at least that much time left, as far as they fit.
    [[nodiscard]] batch_plan fill(async::duration least_left) const {
        batch_plan plan;
        for (std::size_t place = 0; place < candidates_.size(); ++place) {
            if (const batch_candidate& each = candidates_[place]; each.left >= least_left) {
                if (!plan.members.empty() && !can_join(each, plan, *function_, *costs_)) {
                    break;
                }
                join(plan, place, each);
            }
        }
        return plan;
    }

    /// For a plan that has taken the first candidates.
    [[nodiscard]] bool is_full(const batch_plan& plan) const noexcept {
        const std::size_t next = plan.members.size();
        return next == candidates_.size() || !has_room(plan, candidates_[next].weight, *function_);
    }

    /// Whether one more batch would serve all the others in time.
    [[nodiscard]] bool leaves_nobody_late(const batch_plan& plan) const {
        batch_plan rest;
        for (std::size_t place = plan.members.size(); place < candidates_.size(); ++place) {
            if (!has_room(rest, candidates_[place].weight, *function_)) {
                return false;
            }
            join(rest, place, candidates_[place]);
        }
        return costs_->cautious(plan.weight) + costs_->hopeful(rest.weight) <= rest.time_limit;
    }

    /// Whether the one whose turn it is has little time because of its deadline, and not because it has
    /// waited.
    [[nodiscard]] bool is_first_urgent() const noexcept {
        const auto more_patient = std::ranges::count_if(candidates_, [this](const batch_candidate& each) {
            return each.allowed / 2 > candidates_.front().allowed;
        });
        return static_cast<std::size_t>(more_patient) * 2 > candidates_.size();
    }

    [[nodiscard]] batch_plan most_productive(batch_plan best) const {
        std::vector<async::duration> lefts(candidates_.size());
        std::ranges::transform(candidates_, lefts.begin(), &batch_candidate::left);
        std::ranges::sort(lefts);
        constexpr std::size_t trials = 16;
        for (std::size_t place = 1; place < lefts.size(); place += lefts.size() / trials + 1) {
            if (batch_plan other = fill(lefts[place]); throughput(other) > 1.02 * throughput(best)) {
                best = std::move(other);
            }
        }
        return best;
    }

private:
    [[nodiscard]] double throughput(const batch_plan& plan) const noexcept {
        return static_cast<double>(plan.weight) /
               static_cast<double>(costs_->hopeful(plan.weight).count() + 1);
    }

    std::span<const batch_candidate> candidates_;
    const batch_function* function_;
    const batch_costs* costs_;
};

}  // namespace

bool can_join(const batch_candidate& candidate, const batch_plan& plan, const batch_function& function,
              const batch_costs& costs) noexcept {
    const async::duration time_limit = std::min(plan.time_limit, candidate.left);
    return has_room(plan, candidate.weight, function) &&
           (time_limit == async::duration::max() ||
            costs.cautious(plan.weight + candidate.weight) <= time_limit);
}

void join(batch_plan& plan, std::size_t place, const batch_candidate& candidate) {
    plan.members.push_back(place);
    plan.weight += candidate.weight;
    plan.time_limit = std::min(plan.time_limit, candidate.left);
}

batch_plan plan_batch(std::span<const batch_candidate> candidates, const batch_function& function,
                      const batch_costs& costs, bool has_idle_worker) {
    const batch_planner planner{candidates, function, costs};
    batch_plan in_order = planner.fill(async::duration::min());
    if (planner.is_full(in_order) || has_idle_worker || planner.leaves_nobody_late(in_order) ||
        planner.is_first_urgent()) {
        return in_order;
    }
    return planner.most_productive(std::move(in_order));
}

}  // namespace sluice::detail
