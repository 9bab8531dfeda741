#include "dispatch/dispatcher.hpp"

#include "dispatch/exchange.hpp"

namespace sluice::detail {

void exchange_release::operator()(exchange* held) const noexcept {
    held->release();
}

dispatcher::dispatcher(async::io_context& context, const service& served,
                       async::unique_function<void()> on_idle)
    : context_{&context}, service_{&served}, on_idle_{std::move(on_idle)} {}

dispatcher::~dispatcher() = default;

exchange_handle dispatcher::open() {
    exchange_handle opened{exchanges_.take(*this).release()};
    ++open_;
    return opened;
}

void dispatcher::recycle(exchange& ended) noexcept {
    exchanges_.give(std::unique_ptr<exchange>{&ended});
    if (--open_ == 0) {
        on_idle_();
    }
}

}  // namespace sluice::detail
