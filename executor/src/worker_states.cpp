#include "worker_states.hpp"

#include <future>
#include <stdexcept>

#include <fmt/format.h>

#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "executor_state.hpp"

namespace sluice::detail {

std::shared_ptr<state_slot> worker_state::add_slot() {
    auto slot = std::make_shared<state_slot>();
    const std::scoped_lock lock{mutex_};
    std::erase_if(slots_, [](const std::weak_ptr<state_slot>& each) { return each.expired(); });
    slots_.push_back(slot);
    return slot;
}

void worker_state::renew() {
    std::unique_lock lock{mutex_};
    const std::vector<std::weak_ptr<state_slot>> slots = slots_;
    lock.unlock();
    for (const std::weak_ptr<state_slot>& each : slots) {
        if (const std::shared_ptr<state_slot> slot = each.lock(); slot && slot->is_alive()) {
            // On a new thread, the objects that the factory uses belong to no other worker.
            auto making = std::async(std::launch::async, [this] {
                threadpool::this_thread::set_name("sluice-renew");
                const job_scope may_use_state{*owner};
                return own_objects::on_demand().make(*this);
            });
            slot->replace(making.get());
        }
    }
}

bool job_scope::has_loop() noexcept {
    return async::io_context::try_current() != nullptr;
}

std::shared_ptr<worker_state> add_worker_state(executor& owner, state_factory make) {
    return state_of(owner).states->add(std::move(make));
}

void* state_of_this_thread(const std::shared_ptr<worker_state>& kind) {
    const worker_states* const present = job_scope::innermost;
    if (present && present != kind->owner && (kind->is_retired || present != kind->owner->fallback)) {
        throw std::logic_error{fmt::format(
            "it uses the per_worker state of executor '{0}' on a worker of executor '{1}'. Give the route "
            ".executor = \"{0}\", or use the state in a step on '{0}'",
            kind->executor, present->executor)};
    }
    if (void* const found =
            own_objects::of_this_thread ? own_objects::of_this_thread->find(*kind) : nullptr) {
        return found;
    }
    if (!present && async::io_context::try_current()) {
        throw std::logic_error{
            fmt::format("it uses the per_worker state of executor '{0}' on an I/O thread. Give the route "
                        ".executor = \"{0}\", or use the state in a step",
                        kind->executor)};
    }
    return own_objects::on_demand().add(kind);
}

void renew_worker_state(const std::shared_ptr<worker_state>& kind) {
    if (kind->is_retired || !kind->owner->on_renewal) {
        throw std::logic_error{"only the per_worker objects of an app that is serving can be renewed"};
    }
    if (!job_scope::innermost && async::io_context::try_current()) {
        throw std::logic_error{"renew() would block an I/O thread. Give the route an executor"};
    }
    kind->owner->on_renewal(kind.get());
}

void let_renewals_pass() noexcept {
    if (own_objects::of_this_thread) {
        own_objects::of_this_thread->let_renewals_pass();
    }
}

worker_states::~worker_states() {
    for (const auto& kind : kinds_) {
        kind->is_retired = true;
    }
    if (own_objects::of_this_thread) {
        own_objects::of_this_thread->drop_retired();
    }
}

std::shared_ptr<worker_state> worker_states::add(state_factory make) {
    auto kind = std::make_shared<worker_state>();
    kind->executor = executor;
    kind->owner = this;
    kind->make = std::move(make);
    const std::scoped_lock lock{mutex_};
    return kinds_.emplace_back(std::move(kind));
}

bool worker_states::is_empty() const {
    const std::scoped_lock lock{mutex_};
    return kinds_.empty();
}

std::vector<std::shared_ptr<worker_state>> worker_states::kinds() const {
    const std::scoped_lock lock{mutex_};
    return kinds_;
}

void worker_states::renew(const worker_state* only) const {
    for (const auto& kind : kinds()) {
        if (!only || only == kind.get()) {
            kind->renew();
        }
    }
}

void worker_states::make_for_this_thread() const {
    const job_scope may_use_state{*this};
    for (const auto& kind : kinds()) {
        std::ignore = state_of_this_thread(kind);
    }
}

void warm_up::arrive(const std::exception_ptr& failure) noexcept {
    const std::scoped_lock lock{mutex_};
    ++arrived_;
    failure_ = failure_ ? failure_ : failure;
    changed_.notify_all();
}

void warm_up::wait_for(std::size_t workers) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return arrived_ >= workers; });
    if (failure_) {
        std::rethrow_exception(failure_);
    }
}

}  // namespace sluice::detail
