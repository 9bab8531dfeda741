#include "dispatch/middleware_chain.hpp"

#include <sluice/async/detail/loop_thread.hpp>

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
            chain_->exchange_->enter_endpoint();
        }
        return chain_->delivered_.has_value();
    }
    void await_suspend(std::coroutine_handle<> caller) const noexcept { chain_->waiting_ = caller; }
    [[nodiscard]] response await_resume() const noexcept { return std::move(*chain_->delivered_); }

private:
    middleware_chain* chain_;
};

middleware_chain::middleware_chain(exchange& owner, const layer_list& layers) noexcept
    : exchange_{&owner}, layers_{&layers}, scope_{owner.request.context, step_deadline::executor_default} {}

void middleware_chain::start() {
    exchange_->start_task(run(exchange_), scope_, stop_scope::delivery);
}

task<> middleware_chain::run(exchange_ref) {
    response answer = co_await call(0);
    co_await async::detail::resume_on{exchange_->loop()};
    exchange_->send(exchange_->loop().refresh_now(), std::move(answer));
}

task<response> middleware_chain::call(std::size_t depth) {
    co_await async::detail::resume_on{exchange_->loop()};
    if (depth != calls_++) {
        throw std::logic_error{"middleware called `next` twice"};
    }
    response answer;
    try {
        if (depth < layers_->size()) {
            answer = co_await (*layers_)[depth]->around_(exchange_->request, next{*this, depth + 1});
        } else {
            // A layer can ask for a stop of its own, as `with_timeout` does.
            const std::stop_token stop = co_await this_stop_token{};
            const std::stop_callback on_stop{stop, [this] { on_layer_timeout(); }};
            answer = co_await endpoint_wait{*this};
        }
    } catch (...) {
        answer = exchange_->answer_for_exception();
    }
    exchange_->owner().served().errors.apply_error_page(answer, exchange_->request, exchange_->matched());
    co_return answer;
}

void middleware_chain::on_layer_timeout() {
    // Posted, because the response can destroy the stop source whose callback this is.
    exchange_->loop().post([owner = exchange_ref{exchange_}] {
        if (!owner->is_answered()) {
            owner->stop(stop_event::deadline);
        }
    });
}

void middleware_chain::deliver(response&& answer) {
    delivered_ = std::move(answer);
    if (waiting_) {
        scope_.resume(std::exchange(waiting_, {}));
    }
}

}  // namespace detail
}  // namespace sluice
