#include <sluice/executor/detail/cancellation.hpp>

namespace sluice::detail {

std::stop_token cancellation::token(stop_scope scope) {
    scope_state& state = use(scope);
    if (!state.source.stop_possible()) {
        state.source = {};
        if (state.stopped) {
            state.source.request_stop();
        }
    }
    return state.source.get_token();
}

void cancellation::stop(stop_scope scope) noexcept {
    scope_state& state = use(scope);
    state.stopped = true;
    state.source.request_stop();
}

void cancellation::set_reason(stop_reason reason) noexcept {
    used_ = true;
    if (reason_ == stop_reason::none) {
        reason_ = reason;
    }
}

cancellation::scope_state& cancellation::use(stop_scope scope) noexcept {
    used_ = true;
    return scopes_[static_cast<std::size_t>(scope)];
}

void cancellation::reset_used() noexcept {
    used_ = false;
    reason_.store(stop_reason::none, std::memory_order_relaxed);
    for (scope_state& state : scopes_) {
        state.source = std::stop_source{std::nostopstate};
        state.stopped.store(false, std::memory_order_relaxed);
    }
}

}  // namespace sluice::detail
