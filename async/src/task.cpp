#include <string>

#include <sluice/async/task.hpp>

#include "reactor.hpp"

namespace sluice::async::detail {
namespace {

/// A task body that `run_for` is running further up this thread's stack. If the body finishes synchronously,
/// it returns to its awaiter instead of resuming it. This keeps the stack flat without relying on tail calls,
/// which g++ makes only when it optimises.
struct inline_run {
    const promise_base* promise;
    bool ended = false;
};

thread_local inline_run* innermost_run = nullptr;

}  // namespace

bool promise_base::run_for(std::coroutine_handle<> awaiter) {
    awaiter_ = awaiter;
    inline_run run{this};
    inline_run* const outer = std::exchange(innermost_run, &run);
    self.resume();  // If the task moves to another thread, `this` may be destroyed before this returns.
    innermost_run = outer;
    return !run.ended;
}

void promise_base::detach_on(scheduler& on) noexcept {
    log_ = on.log();
    on.enqueue(*this);
}

void promise_base::detach_here() {
    if (const scheduler* const running = current_scheduler()) {
        log_ = running->log();
    }
    self.resume();
}

void promise_base::on_final_suspend(const std::exception_ptr& error) noexcept {
    if (!awaiter_) {
        if (error) {
            log_.warn("a started task ended with an exception: " + describe(error));
        }
        self.destroy();
    } else if (innermost_run != nullptr && innermost_run->promise == this) {
        innermost_run->ended = true;
    } else {
        awaiter_.resume();
    }
}

}  // namespace sluice::async::detail
