#include <algorithm>
#include <new>

#include <sluice/async/detail/recycled.hpp>
#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/detail/timeline.hpp>

namespace sluice::detail {

span_attributes batch_attributes(const job_run& run) {
    if (run.batch_size == 0) {
        return {};
    }
    return {{"sluice.batch.id", static_cast<std::int64_t>(run.batch_id)},
            {"sluice.batch.size", static_cast<std::int64_t>(run.batch_size)}};
}

struct timeline::node : async::detail::recycled {
    activity value;
    node* next = nullptr;
};

void timeline::add(activity ended) noexcept {
    if (offered_.fetch_add(1, std::memory_order_relaxed) >= max_activities) {
        return;
    }
    try {
        activities_.push(*new node{{}, std::move(ended)});
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is left out
    }
}

std::vector<const activity*> timeline::activities(std::optional<activity::kind> only) const {
    std::vector<const activity*> all;
    async::detail::for_each_node(activities_.newest(), [&](const node& each) {
        if (each.value.type == only.value_or(each.value.type)) {
            all.push_back(&each.value);
        }
    });
    std::ranges::sort(all, {}, [](const activity* each) { return std::pair{each->start, each->end}; });
    return all;
}

std::vector<activity> timeline::unfinished_activities(async::time_point now) const {
    std::vector<activity> all;
    for (auto each = unfinished_.begin(); each != unfinished_.end() && all.size() < max_activities; ++each) {
        all.push_back(each->so_far(now));
    }
    return all;
}

std::size_t timeline::dropped_activities() const noexcept {
    return std::max(offered_.load(std::memory_order_relaxed), max_activities) - max_activities;
}

void timeline::free_activities() noexcept {
    offered_ = 0;
    async::detail::for_each_node(activities_.take(), [](const node& each) { delete &each; });
}

}  // namespace sluice::detail
