#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <vector>

#include <sluice/metrics/metrics.hpp>

#include "dispatch/caching/eviction_order.hpp"
#include "dispatch/caching/removal_box.hpp"
#include "dispatch/caching/shared_answer.hpp"
#include "http/memory_budget.hpp"

namespace sluice::detail {

class shared_run;

/// Keys are kept in a tree, so no choice of arguments can make a look-up slow.
struct answer_key {
    /// One for each route.
    removal_box* removals;
    /// The store fills this in.
    std::uint64_t generation = 0;
    /// Of the arguments. It makes most comparisons quick.
    std::size_t hash = 0;
    std::string arguments{};
    std::string variant{};

    auto operator<=>(const answer_key&) const = default;
};

/// An app's kept answers, and the runs that are making new ones. For the I/O threads and the control thread.
class answer_store {
    using expiry_hook = boost::intrusive::set_base_hook<boost::intrusive::tag<answer_store>>;

public:
    /// It is in the store for as long as it has an answer or a run. The store's lock guards it.
    struct entry : eviction_order::item, expiry_hook {
        explicit entry(answer_key name) noexcept : key{std::move(name)} {}

        const answer_key key;
        std::shared_ptr<const shared_answer> answer;
        async::time_point expires_at;
        /// The only run whose answer may be kept. It leaves by `settle`.
        shared_run* run = nullptr;
    };

    answer_store(memory_budget& budget, metrics& registry);
    ~answer_store();

    /// Its answer, however old, or null. Many threads can be in here at once.
    [[nodiscard]] std::shared_ptr<const shared_answer> find(answer_key& key);

    /// Calls `visit` with the key's entry, which it must leave with an answer or a run.
    template <class Visit>
    void update(answer_key&& key, Visit visit) {
        changing change{*this, *key.removals};
        visit(entry_for(std::move(key)));
    }

    /// Ends a run, and puts its answer in place of the earlier one. Null removes that, and nothing leaves it.
    /// Gives whether the answer is kept.
    bool settle(entry& place, const shared_run& ended,
                std::optional<std::shared_ptr<const shared_answer>> answer, async::duration lifetime);
    /// For the memory that an answer has gained.
    void grow(entry& place, const shared_answer* answer, std::size_t bytes);

    /// Frees some of what has been removed, has expired, or no longer fits. False if more is left.
    [[nodiscard]] bool sweep(removal_box& removals, async::time_point now);

private:
    /// Holds the lock, with the route's removals applied. What leaves the store is freed after the lock.
    class changing {
    public:
        changing(answer_store& store, removal_box& removals);
        ~changing();
        changing(const changing&) = delete;
        changing& operator=(const changing&) = delete;

    private:
        answer_store* store_;
    };

    struct by_key {
        using is_transparent = void;
        static const answer_key* key_of(const answer_key& key) noexcept { return &key; }
        static const answer_key* key_of(const std::shared_ptr<entry>& each) noexcept { return &each->key; }
        bool operator()(const auto& a, const auto& b) const noexcept { return *key_of(a) < *key_of(b); }
    };
    struct by_expiry {
        bool operator()(const entry& a, const entry& b) const noexcept { return a.expires_at < b.expires_at; }
    };
    using entry_set = std::set<std::shared_ptr<entry>, by_key>;

    [[nodiscard]] const std::shared_ptr<entry>& entry_for(answer_key&& key);
    void remove_variants(const answer_key& key);
    entry_set::iterator erase(entry_set::iterator place);
    void drop_answer(entry& place);
    /// Also drops the entry, unless it has a run.
    void discard(entry& place);
    [[nodiscard]] std::size_t capacity() const noexcept;
    /// False if it has not made all the room.
    bool make_room();

    memory_budget* budget_;
    gauge* answer_count_;
    counter* evictions_;
    std::shared_mutex mutex_;
    entry_set entries_;
    eviction_order order_;
    boost::intrusive::multiset<entry, boost::intrusive::base_hook<expiry_hook>,
                               boost::intrusive::compare<by_expiry>>
        expiries_;
    shared_reservation share_;
    std::vector<std::shared_ptr<const void>> leaving_;
};

}  // namespace sluice::detail
