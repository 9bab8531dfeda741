#include "dispatch/exchange.hpp"

namespace sluice::detail {

void exchange::begin_tunnel(response&& given) {
    const exchange_hold held = keep();
    outlive_call();
    try {
        set_terms();
    } catch (...) {
        client_->send(answer_for_exception());
        return;
    }
    terms.arrival.reset();  // The deadline is each step's own.
    tunnel_ = std::move(response_access::source(given)->successor);
    host_for_tunnel(tunnel_->open(*this, owner_->context(), *client_, given));
    if (server_stopping_) {
        on_server_stop();
    }
    client_->send(std::move(given));
}

void exchange::host_for_tunnel(task<> work) {
    host(watch_over(std::move(work), keep()), stop);
}

task<> exchange::watch_over(task<> work, exchange_hold) {
    try {
        task<> ends_before_the_hold = std::move(work);
        co_await std::move(ends_before_the_hold);
    } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the usual end when the client has left
    } catch (...) {
        const async::detail::log_tag_scope tagged{log_tag};
        owner_->served().errors.log_exception("the handler", *this);
    }
    if (!at_home()) {
        co_await owner_->context().schedule();
    }
}

}  // namespace sluice::detail
