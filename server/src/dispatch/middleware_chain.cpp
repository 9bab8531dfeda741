#include "dispatch/middleware_chain.hpp"

#include "dispatch/exchange.hpp"

namespace sluice {

task<response> next::operator()() const {
    return chain_->call(depth_);
}

namespace detail {

/// It does not suspend if the endpoint answers at once.
class middleware_chain::endpoint_wait {
public:
    explicit endpoint_wait(middleware_chain& chain) noexcept : chain_{&chain} {}

    [[nodiscard]] bool await_ready() const {
        if (!chain_->delivered_) {
            chain_->served_->enter_endpoint();
        }
        return chain_->delivered_.has_value();
    }
    void await_suspend(std::coroutine_handle<> caller) const noexcept { chain_->waiting_ = caller; }
    [[nodiscard]] response await_resume() const noexcept { return std::move(*chain_->delivered_); }

private:
    middleware_chain* chain_;
};

task<response> middleware_chain::call(std::size_t depth) {
    if (!served_->at_home()) {
        co_await served_->owner_->context().schedule();
    }
    if (depth != calls_++) {
        throw std::logic_error{"middleware called `next` twice"};
    }
    response answer;
    try {
        if (depth < layers_->size()) {
            answer = co_await (*layers_)[depth]->around_(*served_, next{*this, depth + 1});
        } else {
            // A layer can ask for a stop of its own, as `with_timeout` does.
            const std::stop_token stop = co_await this_stop_token{};
            const std::stop_callback on_stop{stop, [this] { stop_endpoint(); }};
            answer = co_await endpoint_wait{*this};
        }
    } catch (...) {
        answer = served_->answer_for_exception();
    }
    served_->owner_->served().errors.settle_page(answer, *served_);
    co_return answer;
}

void middleware_chain::stop_endpoint() {
    // Not from inside the stop request, whose source may end with the answer.
    served_->owner_->context().post([served = served_->keep()] {
        if (!served->answered_) {
            served->heavy_.withdraw();
            served->give_up(stop_reason::deadline);
        }
    });
}

void middleware_chain::deliver(response&& answer) {
    delivered_ = std::move(answer);
    if (waiting_) {
        served_->resume(std::exchange(waiting_, {}));
    }
}

}  // namespace detail
}  // namespace sluice
