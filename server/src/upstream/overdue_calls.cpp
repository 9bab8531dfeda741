#include "upstream/overdue_calls.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace sluice::detail {

namespace {

/// The value that more than half of the calls have, if one does (Boyer and Moore). Otherwise any.
template <class Calls>
std::uint64_t commonest(Calls& calls, std::uint64_t call_source::* part) {
    std::uint64_t candidate = 0;
    std::size_t lead = 0;
    for (const overdue_calls::call* const each : calls) {
        candidate = lead == 0 ? each->source.*part : candidate;
        lead = each->source.*part == candidate ? lead + 1 : lead - 1;
    }
    return candidate;
}

}  // namespace

overdue_calls::listing::listing(overdue_calls& all, const call& listed) : all_{&all} {
    const std::scoped_lock lock{all.mutex_};
    own_ = all.calls_.insert(all.calls_.end(), listed);
}

overdue_calls::listing::~listing() {
    const std::scoped_lock lock{all_->mutex_};
    all_->calls_.erase(own_);
}

bool overdue_calls::listing::exceeds_worker_quota(std::size_t workers, async::time_point now) const {
    const std::scoped_lock lock{all_->mutex_};
    std::set<const void*> held;
    for (auto each = all_->calls_.cbegin(); each != own_ && held.size() < workers; ++each) {
        if (each->workers == own_->workers && each->is_overdue(now)) {
            held.insert(each->worker);
        }
    }
    return own_->overdue_at <= now && held.size() == workers && !held.contains(own_->worker);
}

bool overdue_calls::preempt_for(const void* upstream, const call_source& newcomer, std::size_t allowed,
                                async::time_point now) {
    const std::scoped_lock lock{mutex_};
    std::vector<const call*> overdue;
    for (const call& each : calls_) {
        if (each.upstream == upstream && each.sent && each.is_overdue(now)) {
            overdue.push_back(&each);
        }
    }
    for (const auto part : {&call_source::path, &call_source::client}) {
        const std::uint64_t hog = commonest(overdue, part);
        // A call to the same path would only be as slow.
        const auto is_in_the_way = [&](const call* each) {
            return each->source.*part == hog && each->source.path != newcomer.path;
        };
        if (newcomer.*part != hog &&
            std::cmp_greater(std::ranges::count_if(overdue, is_in_the_way), allowed)) {
            (*std::find_if(overdue.rbegin(), overdue.rend(), is_in_the_way))->sent->cut_short();
            return true;
        }
    }
    return false;
}

}  // namespace sluice::detail
