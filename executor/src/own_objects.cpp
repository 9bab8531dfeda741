#include "own_objects.hpp"

#include <sluice/async/io_context.hpp>

#include "worker_states.hpp"

namespace sluice::detail {

std::shared_ptr<void> state_slot::borrow(bool is_for_job) {
    const std::scoped_lock lock{mutex_};
    in_use_ = is_for_job ? object_.get() : nullptr;
    return object_;
}

void state_slot::release() noexcept {
    const std::scoped_lock lock{mutex_};
    in_use_ = nullptr;
    changed_.notify_all();
}

std::shared_ptr<void> state_slot::set(std::shared_ptr<void> object) noexcept {
    const std::scoped_lock lock{mutex_};
    has_ended_ = !object;
    in_use_ = nullptr;
    changed_.notify_all();
    return std::exchange(object_, std::move(object));
}

bool state_slot::is_alive() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return object_ || has_ended_; });
    return !has_ended_;
}

void state_slot::replace(std::shared_ptr<void> object) {
    if (std::unique_lock lock{mutex_}; !has_ended_) {
        object_.swap(object);
        changed_.wait(lock, [&] { return in_use_ != object.get(); });
    }
    object.reset();
}

own_objects& own_objects::on_demand() {
    thread_local own_objects objects;
    return objects;
}

own_objects::~own_objects() {
    of_this_thread = nullptr;
    kept_.clear();
    for (; !entries_.empty(); entries_.pop_back()) {
        entries_.back().slot->set(nullptr);
    }
}

void* own_objects::find(const worker_state& kind) {
    for (entry& each : entries_) {
        if (each.kind.get() != &kind) {
            continue;
        }
        if (!each.borrowed) {
            const bool is_on_loop = job_scope::is_on_loop();
            each.borrowed = each.slot->borrow(job_scope::innermost && !is_on_loop);
            if (is_on_loop) {
                kept_.insert(each.borrowed);
            }
        }
        if (used_by_factory_) {
            used_by_factory_->push_back(each.borrowed);
        }
        return each.borrowed.get();
    }
    return nullptr;
}

void* own_objects::add(const std::shared_ptr<worker_state>& kind) {
    drop_retired();
    const std::shared_ptr<state_slot> slot = kind->add_slot();  // First, so that a renewal cannot miss it.
    try {
        slot->set(make(*kind));
        entries_.push_back({kind, slot});
    } catch (...) {
        slot->set(nullptr);
        throw;
    }
    return find(*kind);
}

std::shared_ptr<void> own_objects::make(const worker_state& kind) {
    struct product {
        std::vector<std::shared_ptr<void>> used;
        std::shared_ptr<void> object;
    };
    const auto made = std::make_shared<product>();
    auto* const outer = std::exchange(used_by_factory_, &made->used);
    try {
        made->object = kind.make();
    } catch (...) {
        used_by_factory_ = outer;
        throw;
    }
    used_by_factory_ = outer;
    return {made, made->object.get()};
}

void own_objects::on_job_end() noexcept {
    for (entry& each : entries_) {
        if (each.borrowed) {
            each.borrowed.reset();
            each.slot->release();
        }
    }
}

void own_objects::let_renewals_pass() noexcept {
    for (const entry& each : entries_) {
        each.slot->release();
    }
}

void own_objects::drop_retired() noexcept {
    for (const entry& each : entries_) {
        if (each.kind->is_retired) {
            each.slot->set(nullptr);
        }
    }
    if (std::erase_if(entries_, [](const entry& each) { return each.kind->is_retired.load(); }) > 0 &&
        entries_.empty()) {
        kept_.clear();
    }
}

}  // namespace sluice::detail
