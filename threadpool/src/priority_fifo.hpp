#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "ring_queue.hpp"

namespace sluice::threadpool::detail {

/// Greatest priority first, then oldest first. Each priority in use has a lane, so the cost of an operation
/// depends on how many priorities are queued, not how many items. Lanes are reused, with their memory.
template <class T>
class priority_fifo {
public:
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    /// If this throws, nothing was queued and `item` is as it was.
    void push(int priority, T&& item) {
        if (const auto lane = lanes_.find(priority); lane != lanes_.end()) {
            lane->second.push(std::move(item));
        } else {
            auto opened = take_spare_lane();
            opened.key() = priority;
            opened.mapped().push(std::move(item));
            lanes_.insert(std::move(opened));
        }
        ++size_;
    }

    /// The queue must not be empty.
    T pop() noexcept {
        const auto lane = lanes_.begin();
        T first = lane->second.pop();
        if (lane->second.empty()) {
            spare_lanes_.push_back(lanes_.extract(lane));
        }
        --size_;
        return first;
    }

private:
    using lane_map = std::map<int, ring_queue<T>, std::greater<>>;
    using loose_lane = typename lane_map::node_type;

    loose_lane take_spare_lane() {
        if (spare_lanes_.empty()) {
            make_spare_lane();
        }
        loose_lane lane = std::move(spare_lanes_.back());
        spare_lanes_.pop_back();
        return lane;
    }

    void make_spare_lane() {
        if (spare_lanes_.capacity() <= lanes_.size()) {
            spare_lanes_.reserve(2 * lanes_.size() + 1);
        }
        lane_map maker;
        spare_lanes_.push_back(maker.extract(maker.try_emplace(0).first));
    }

    lane_map lanes_;                       // none is empty
    std::vector<loose_lane> spare_lanes_;  // has room for every lane, so that `pop` never allocates
    std::size_t size_ = 0;
};

}  // namespace sluice::threadpool::detail
