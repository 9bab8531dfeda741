#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include <boost/intrusive/set.hpp>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// Decides which answer leaves a full cache. Those that were used only once have a fifth of the room, and
/// can push out only each other. Within each group, the one that saves least work for each byte goes first,
/// and old savings fade (Greedy-Dual-Size-Frequency). Not thread-safe, except for `note_use`.
class eviction_order {
public:
    class item : public boost::intrusive::set_base_hook<boost::intrusive::tag<eviction_order>> {
    public:
        /// It takes effect once the item is next in line, so that a hit changes no order.
        void note_use() const noexcept {
            if (const auto seen = new_uses_.load(std::memory_order_relaxed); seen < max_uses) {
                new_uses_.store(seen + 1, std::memory_order_relaxed);
            }
        }

        friend bool operator<(const item& a, const item& b) noexcept { return a.rank_ < b.rank_; }

        // These may change only while it is not in the order.
        std::size_t fingerprint = 0;
        std::size_t bytes = 0;
        async::duration cost{};

    private:
        friend eviction_order;

        double rank_ = 0;
        unsigned uses_ = 1;
        mutable std::atomic<unsigned> new_uses_{0};
    };

    /// An item that is added again keeps its uses.
    void add(item& added) noexcept;
    void remove(item& removed) noexcept;
    /// If its key comes back soon, that counts as a second use.
    void remember(const item& leaving) noexcept {
        departed_[leaving.fingerprint % departed_.size()] = leaving.fingerprint;
    }

    /// The one to remove next. Null if there is none, or if finding it would take long.
    [[nodiscard]] item* next_victim(std::size_t capacity) noexcept;
    [[nodiscard]] std::size_t bytes() const noexcept { return used_once_.bytes + reused_.bytes; }

private:
    static constexpr unsigned max_uses = 16;

    struct group {
        boost::intrusive::multiset<item, boost::intrusive::base_hook<boost::intrusive::set_base_hook<
                                             boost::intrusive::tag<eviction_order>>>>
            items;
        std::size_t bytes = 0;
        double floor = 0;  // The rank of its last victim.
    };

    [[nodiscard]] group& group_of(const item& member) noexcept {
        return member.uses_ > 1 ? reused_ : used_once_;
    }

    group used_once_;
    group reused_;
    std::array<std::size_t, 4096> departed_{};
};

}  // namespace sluice::detail
