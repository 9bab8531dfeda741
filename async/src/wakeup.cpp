#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async::detail {

void wakeup::notify() noexcept {
    void* before = state_;
    while (!state_.compare_exchange_weak(before, before == nullptr || before == this ? this : nullptr)) {
    }
    if (before != nullptr && before != this) {
        static_cast<waiter*>(before)->complete();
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
