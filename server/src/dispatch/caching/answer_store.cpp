#include "dispatch/caching/answer_store.hpp"

#include <algorithm>

#include "http/response_access.hpp"

namespace sluice::detail {

namespace {

/// The most that leave under one hold of the lock, which takes about a millisecond.
constexpr int max_removals_at_once = 2048;

std::size_t bytes_to_keep(const answer_key& key, const response& answer) noexcept {
    constexpr std::size_t allocator_bytes = 256;
    return sizeof(answer_store::entry) + sizeof(shared_answer) + sizeof(shared_body) + allocator_bytes +
           key.arguments.capacity() + key.variant.capacity() + response_access::field_lines(answer).size() +
           answer.body().size();
}

}  // namespace

answer_store::changing::changing(answer_store& store, removal_box& removals) : store_{&store} {
    std::unique_lock lock{store.mutex_};
    removals.take_each([&](std::string arguments) {
        const std::size_t hash = std::hash<std::string>{}(arguments);
        store.remove_variants({&removals, removals.generation(), hash, std::move(arguments)});
    });
    lock.release();
}

answer_store::changing::~changing() {
    const auto leaving = std::exchange(store_->leaving_, {});
    store_->share_.resize(store_->order_.bytes(), memory_use::cache, *store_->budget_);
    store_->answer_count_->set(static_cast<double>(store_->expiries_.size()));
    store_->mutex_.unlock();
}

answer_store::answer_store(memory_budget& budget, metrics& registry)
    : budget_{&budget},
      answer_count_{&registry.gauge("sluice_cache_answers", "Answers that cached routes keep.")},
      evictions_{&registry.counter("sluice_cache_evictions_total",
                                   "Kept answers that have left for lack of room.")} {}

answer_store::~answer_store() = default;

std::shared_ptr<const shared_answer> answer_store::find(answer_key& key) {
    if (key.removals->has_pending()) {
        const changing change{*this, *key.removals};
    }
    const std::shared_lock lock{mutex_};
    key.generation = key.removals->generation();
    const auto found = entries_.find(key);
    if (found == entries_.end()) {
        return nullptr;
    }
    (*found)->note_use();
    return (*found)->answer;
}

const std::shared_ptr<answer_store::entry>& answer_store::entry_for(answer_key&& key) {
    key.generation = key.removals->generation();
    const auto next = entries_.lower_bound(key);
    if (next != entries_.end() && (*next)->key == key) {
        return *next;
    }
    const auto made = std::make_shared<entry>(std::move(key));
    made->fingerprint = made->key.hash ^ std::hash<std::string>{}(made->key.variant) * 3 ^
                        std::hash<const void*>{}(made->key.removals);
    return *entries_.insert(next, made);
}

void answer_store::remove_variants(const answer_key& key) {
    for (auto next = entries_.lower_bound(key); next != entries_.end();) {
        const answer_key& found = (*next)->key;
        if (found.removals != key.removals || found.generation != key.generation ||
            found.arguments != key.arguments) {
            return;
        }
        if (leaving_.size() > 2 * removal_box::max_at_once) {
            key.removals->post(std::nullopt);
            return;
        }
        next = erase(next);
    }
}

answer_store::entry_set::iterator answer_store::erase(entry_set::iterator place) {
    leaving_.push_back(*place);
    drop_answer(**place);
    (*place)->run = nullptr;
    return entries_.erase(place);
}

void answer_store::drop_answer(entry& place) {
    if (place.answer) {
        leaving_.push_back(std::move(place.answer));
        order_.remove(place);
        expiries_.erase(expiries_.iterator_to(place));
    }
}

void answer_store::discard(entry& place) {
    drop_answer(place);
    if (!place.run) {
        erase(entries_.find(place.key));
    }
}

bool answer_store::settle(entry& place, const shared_run& ended,
                          std::optional<std::shared_ptr<const shared_answer>> answer,
                          async::duration lifetime) {
    const changing change{*this, *place.key.removals};
    if (place.run != &ended) {
        return false;
    }
    place.run = nullptr;
    if (!answer && place.answer) {
        return false;
    }
    drop_answer(place);
    place.bytes = answer && *answer ? bytes_to_keep(place.key, (*answer)->original) : SIZE_MAX;
    if (place.bytes > capacity() / 4 || place.key.generation != place.key.removals->generation()) {
        discard(place);
        return false;
    }
    place.answer = std::move(*answer);
    place.cost = place.answer->cost;
    place.expires_at = place.answer->made_at + lifetime;
    order_.add(place);
    expiries_.insert(place);
    if (!make_room() && place.answer) {
        discard(place);
    }
    return place.answer != nullptr;
}

void answer_store::grow(entry& place, const shared_answer* answer, std::size_t bytes) {
    const changing change{*this, *place.key.removals};
    if (place.answer.get() == answer) {
        order_.remove(place);
        place.bytes += bytes;
        order_.add(place);
        make_room();
    }
}

/// It stays below the quarter at which the budget counts as tight, and gives way to what requests need.
std::size_t answer_store::capacity() const noexcept {
    const std::uint64_t others =
        budget_->used() - std::min(budget_->used(), budget_->used(memory_use::cache));
    const std::uint64_t plenty = budget_->size() / 4 * 3;
    return std::min(
        {budget_->cap(memory_use::cache), budget_->size() / 5, plenty - std::min(plenty, others)});
}

bool answer_store::make_room() {
    const std::size_t room = capacity();
    for (int count = 0; order_.bytes() > room; ++count) {
        eviction_order::item* const victim =
            count < max_removals_at_once ? order_.next_victim(room) : nullptr;
        if (!victim) {
            return false;
        }
        order_.remember(*victim);
        evictions_->add();
        discard(static_cast<entry&>(*victim));
    }
    return true;
}

bool answer_store::sweep(removal_box& removals, async::time_point now) {
    const changing change{*this, removals};
    int left = max_removals_at_once;
    for (auto next = entries_.lower_bound(answer_key{&removals});
         left > 0 && next != entries_.end() && (*next)->key.removals == &removals &&
         (*next)->key.generation < removals.generation();
         --left) {
        next = erase(next);
    }
    for (; left > 0 && !expiries_.empty() && expiries_.begin()->expires_at <= now; --left) {
        order_.remember(*expiries_.begin());
        discard(*expiries_.begin());
    }
    return left > 0 && make_room();
}

}  // namespace sluice::detail
