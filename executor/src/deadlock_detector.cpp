#include "deadlock_detector.hpp"

#include <set>

#include "executor_state.hpp"

namespace sluice::detail {

deadlock_detector::registration::registration(deadlock_detector& detector, const wait& added)
    : detector_{&detector} {
    const std::scoped_lock lock{detector.mutex_};
    std::list<wait>& waits = detector.waits_[added.holder];
    entry_ = waits.insert(waits.end(), added);
}

deadlock_detector::registration::~registration() {
    const std::scoped_lock lock{detector_->mutex_};
    const auto found = detector_->waits_.find(entry_->holder);
    found->second.erase(entry_);
    if (found->second.empty()) {
        detector_->waits_.erase(found);
    }
}

/// Starts from all executors whose handlers wait, and drops those that have a worker which can go on.
template <class WorkersOf>
bool deadlock_detector::is_stuck(const executor& subject, async::time_point waiting_since,
                                 WorkersOf workers_of) const {
    std::set<const executor*> stuck;
    for (const auto& [holder, waits] : waits_) {
        stuck.insert(holder);
    }
    const auto can_go_on = [&](const executor* holder) {
        std::set<const void*> blocked;
        for (const wait& each : waits_.at(holder)) {
            if (each.since <= waiting_since && stuck.contains(each.target) && each.step->is_waiting()) {
                blocked.insert(each.handler);
            }
        }
        return blocked.size() < workers_of(*holder);
    };
    while (stuck.contains(&subject) && std::erase_if(stuck, can_go_on) > 0) {
    }
    return stuck.contains(&subject);
}

bool deadlock_detector::registration::is_deadlocked(async::time_point now) const {
    const std::scoped_lock lock{detector_->mutex_};
    const executor& target = *entry_->target;
    if (!detector_->waits_.contains(&target) || !entry_->step->is_waiting()) {
        return false;
    }
    return detector_->is_stuck(target, no_deadline,
                               [](const executor& each) { return state_of(each).queue->workers(); }) ||
           (now - entry_->since >= max_cyclic_wait &&
            detector_->is_stuck(target, now - max_cyclic_wait, [](const executor& each) {
                const job_queue& queue = *state_of(each).queue;
                return queue.has_shared_queue() ? queue.workers() : 1;
            }));
}

}  // namespace sluice::detail
