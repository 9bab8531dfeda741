#include "timer_queue.hpp"

#include <sluice/async/io_context.hpp>

namespace sluice::async {

void manual_clock::advance(duration by) {
    const std::scoped_lock lock{mutex_};
    now_ = now() + by;
    for (detail::timer_queue* follower : followers_) {
        follower->ring();
    }
}

namespace detail {

void timer_queue::follow_clock() {
    if (clock_ != nullptr) {
        const std::scoped_lock lock{clock_->mutex_};
        clock_->followers_.push_back(this);
    }
}

void timer_queue::leave_clock() noexcept {
    if (clock_ != nullptr) {
        const std::scoped_lock lock{clock_->mutex_};
        std::erase(clock_->followers_, this);
    }
}

void timer_queue::add(timer& waiting, time_point when) {
    constexpr std::size_t max_spare_nodes = 128;
    if (spare_nodes_.empty()) {
        spare_nodes_.reserve(max_spare_nodes);
        waiting.entry_ = waiting_.emplace(when, &waiting);
    } else {
        spare_nodes_.back().key() = when;
        spare_nodes_.back().mapped() = &waiting;
        waiting.entry_ = waiting_.insert(waiting_.end(), std::move(spare_nodes_.back()));
        spare_nodes_.pop_back();
    }
    cover_earliest();
}

void timer_queue::remove(timer& waiting) noexcept {
    if (auto node = waiting_.extract(*waiting.entry_); spare_nodes_.size() < spare_nodes_.capacity()) {
        spare_nodes_.push_back(std::move(node));
    }
    waiting.entry_.reset();
}

void timer_queue::ring() {
    context_->post([this] { fire_due(); });
}

void timer_queue::fire_due() {
    alarm_ = time_point::max();
    const time_point present = now(clock_);
    // Counted, so that a timer which sets itself again to the past cannot hold the thread.
    for (auto most = waiting_.size(); most > 0 && !waiting_.empty() && waiting_.begin()->first <= present;
         --most) {
        timer& due = *waiting_.begin()->second;
        remove(due);
        try {
            due.on_expiry_();
        } catch (...) {
            ring();
            throw;
        }
    }
    cover_earliest();
}

void timer_queue::cover_earliest() {
    if (waiting_.empty() || waiting_.begin()->first >= alarm_) {
        return;
    }
    alarm_ = waiting_.begin()->first;
    if (clock_ == nullptr) {
        set_alarm(alarm_);
    } else if (alarm_ <= clock_->now()) {
        ring();
    }
}

}  // namespace detail
}  // namespace sluice::async
