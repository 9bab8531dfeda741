#include "dispatch/caching/eviction_order.hpp"

#include <algorithm>

namespace sluice::detail {

void eviction_order::add(item& added) noexcept {
    constexpr std::chrono::microseconds cost_of_any_run{20};
    const bool is_back = departed_[added.fingerprint % departed_.size()] == added.fingerprint;
    added.uses_ = std::min(std::max(added.uses_, is_back ? 2U : 1U) + added.new_uses_.exchange(0), max_uses);
    group& target = group_of(added);
    const std::chrono::duration<double> saved = (added.cost + cost_of_any_run) * added.uses_;
    added.rank_ = target.floor + saved.count() / static_cast<double>(added.bytes);
    target.items.insert(added);
    target.bytes += added.bytes;
}

void eviction_order::remove(item& removed) noexcept {
    group& source = group_of(removed);
    source.items.erase(source.items.iterator_to(removed));
    source.bytes -= removed.bytes;
}

eviction_order::item* eviction_order::next_victim(std::size_t capacity) noexcept {
    constexpr int max_promotions = 1024;
    for (int count = 0; count < max_promotions && bytes() > 0; ++count) {
        group& source = used_once_.bytes > capacity / 5 || reused_.items.empty() ? used_once_ : reused_;
        item& first = *source.items.begin();
        if (first.new_uses_ == 0) {
            source.floor = first.rank_;
            return &first;
        }
        remove(first);
        add(first);
    }
    return nullptr;
}

}  // namespace sluice::detail
