#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async::detail {

wakeup::waiter* wakeup::take_waiter() noexcept {
    void* before = state_;
    while (!state_.compare_exchange_weak(before, before == nullptr || before == this ? this : nullptr)) {
    }
    return before == this ? nullptr : static_cast<waiter*>(before);
}

void wakeup::notify() noexcept {
    if (waiter* const waiting = take_waiter()) {
        waiting->complete();
    }
}

void wakeup::notify_here() {
    if (waiter* const waiting = take_waiter()) {
        waiting->complete_here();
    }
}

void wakeup::waiter::begin(io_context&) {
    if (void* idle = nullptr; !source_->state_.compare_exchange_strong(idle, this)) {
        source_->state_ = nullptr;
        complete();
    }
}

void wakeup::waiter::cancel() noexcept {
    if (void* self = this; source_->state_.compare_exchange_strong(self, nullptr)) {
        cancelled_ = true;
        complete();
    }
}

void wakeup::waiter::await_resume() const {
    if (cancelled_) {
        throw cancelled{};
    }
}

}  // namespace sluice::async::detail
