#include "dispatch/middleware_chain.hpp"

#include <algorithm>

#include <sluice/async/detail/resume_on.hpp>

#include "dispatch/exchange.hpp"
#include "http/response_access.hpp"

namespace sluice {

task<response> next::operator()() const {
    return chain_->call(depth_);
}

task<std::string_view> next::body(std::uint64_t max_bytes) const {
    return chain_->read_body(max_bytes);
}

namespace detail {

namespace {

/// The chain has been given the answer.
struct body_refused : std::runtime_error {
    body_refused() : std::runtime_error{"the request's body has been refused, or has not arrived"} {}
};

}  // namespace

class middleware_chain::body_wait {
public:
    explicit body_wait(middleware_chain& chain) noexcept : chain_{&chain} {}

    [[nodiscard]] bool await_ready() const noexcept {
        return chain_->delivered_ || chain_->exchange_->body.was_read_early();
    }
    void await_suspend(std::coroutine_handle<> caller) const noexcept { chain_->waiting_ = caller; }
    void await_resume() const {
        if (chain_->delivered_) {
            throw body_refused{};
        }
    }

private:
    middleware_chain* chain_;
};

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
    : exchange_{&owner},
      layers_{&layers},
      scope_{owner.request.context, step_deadline::executor_default},
      can_wait_{std::ranges::any_of(
          layers, [](const middleware* each) { return static_cast<bool>(each->around_); })} {}

void middleware_chain::start_plain() {
    if (std::optional<response> early = pass_in(entered_)) {
        finish_plain(std::move(*early));
    } else {
        exchange_->enter_endpoint();
    }
}

void middleware_chain::finish_plain(response&& answer) {
    constexpr std::size_t max_spare_bytes = 4096;
    const async::detail::log_tag_scope tagged{&exchange_->request.context.trace_tag};
    std::string& spare = exchange_->owner().spare_field_lines();
    std::string& lines = response_access::field_lines(answer);
    if (lines.empty()) {
        lines.swap(spare);
    }
    pass_out(entered_, 0, answer);
    // The exchange may end in this call. The protocols copy the fields of a response, and leave their memory.
    exchange_->send(exchange_->loop().refresh_now(), std::move(answer));
    if (lines.capacity() > spare.capacity() && lines.capacity() <= max_spare_bytes) {
        lines.clear();
        lines.swap(spare);
    }
}

std::optional<response> middleware_chain::pass_in(std::size_t& depth) const noexcept {
    try {
        for (; depth < layers_->size() && !(*layers_)[depth]->around_; ++depth) {
            const auto& before = (*layers_)[depth]->before_;
            if (std::optional<response> early = before ? before(exchange_->request) : std::nullopt) {
                return early;
            }
        }
    } catch (...) {
        return exchange_->answer_for_exception();
    }
    return std::nullopt;
}

void middleware_chain::pass_out(std::size_t depth, std::size_t outermost, response& answer) const noexcept {
    const error_answers& errors = exchange_->owner().served().errors;
    for (;; --depth) {
        errors.apply_error_page(answer, exchange_->request, exchange_->matched());
        if (depth == outermost) {
            return;
        }
        try {
            if (const auto& after = (*layers_)[depth - 1]->after_) {
                after(exchange_->request, answer);
            }
        } catch (...) {
            answer = exchange_->answer_for_exception();
        }
    }
}

void middleware_chain::start_task() {
    exchange_->start_task(run(exchange_), scope_, stop_scope::delivery);
}

task<> middleware_chain::run(exchange_ref) {
    response answer = co_await call(0);
    co_await async::detail::resume_on{exchange_->loop()};
    exchange_->send(exchange_->loop().refresh_now(), std::move(answer));
}

task<response> middleware_chain::call(std::size_t first) {
    co_await async::detail::resume_on{exchange_->loop()};
    if (first != entered_) {
        throw std::logic_error{"middleware called `next` twice"};
    }
    std::size_t depth = first;
    std::optional<response> answer = pass_in(depth);
    entered_ = depth + 1;
    try {
        if (!answer && depth < layers_->size()) {
            answer = co_await (*layers_)[depth]->around_(exchange_->request, next{*this, depth + 1});
        } else if (!answer) {
            // A layer can ask for a stop of its own, as `with_timeout` does.
            const std::stop_token stop = co_await this_stop_token{};
            const std::stop_callback on_stop{stop, [this] { on_layer_timeout(); }};
            answer = co_await endpoint_wait{*this};
        }
    } catch (const body_refused&) {
        answer = std::move(delivered_);
    } catch (...) {
        answer = exchange_->answer_for_exception();
    }
    co_await async::detail::resume_on{exchange_->loop()};
    pass_out(depth, first, *answer);
    co_return std::move(*answer);
}

task<std::string_view> middleware_chain::read_body(std::uint64_t max_bytes) {
    co_await async::detail::resume_on{exchange_->loop()};
    if (entered_ <= layers_->size() && exchange_->matched() && !exchange_->body.is_empty()) {
        if (!delivered_) {
            exchange_->body.read_early(max_bytes);
        }
        const std::stop_token stop = co_await this_stop_token{};
        const std::stop_callback on_stop{stop, [this] { on_layer_timeout(); }};
        co_await body_wait{*this};
    }
    co_return exchange_->request.body();
}

void middleware_chain::on_body_read() {
    if (waiting_) {
        scope_.resume(std::exchange(waiting_, {}));
    }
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
    if (!can_wait_) {
        finish_plain(std::move(answer));
        return;
    }
    delivered_ = std::move(answer);
    if (waiting_) {
        scope_.resume(std::exchange(waiting_, {}));
    }
}

}  // namespace detail
}  // namespace sluice
