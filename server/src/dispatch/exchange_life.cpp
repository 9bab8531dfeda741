#include <fmt/format.h>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

constexpr std::chrono::milliseconds blocking_threshold{50};

[[gnu::cold, gnu::noinline]] void warn_of_blocking(const route& culprit, async::duration held,
                                                   const dispatcher& home) {
    const async::time_point now = home.context().recent_now();
    if (async::time_point next = culprit.next_blocking_warning;
        now >= next &&
        culprit.next_blocking_warning.compare_exchange_strong(next, now + std::chrono::minutes{1})) {
        home.served().log.warn(
            fmt::format("{} held its I/O thread for {} ms, and other requests had to wait. To make the route "
                        "heavy, give it the option {{.executor = \"default\"}}",
                        culprit.name(), held / std::chrono::milliseconds{1}));
    }
}

}  // namespace

exchange_hold exchange::keep() noexcept {
    ++holds_;
    return exchange_hold{this};
}

void exchange_let_go::operator()(exchange* held) const noexcept {
    if (--held->holds_ == 0) {
        if (std::exchange(held->in_flight_, false)) {
            --held->matched->in_flight;
        }
        held->owner_->recycle(*held);
    }
}

void exchange::release() noexcept {
    const exchange_hold protocols{this};
    if (std::exchange(client_, nullptr) && (!concluded_ || pump_ || tunnel_)) {
        if (tunnel_) {
            tunnel_->on_release();
        }
        heavy_.withdraw();
        give_up(owner_->why_let_go_);
        undeliverable_.request_stop();
    }
}

void exchange::share_while_busy(const std::shared_ptr<const void>& token) noexcept {
    if (holds_ > 1 && stop.stop_possible()) {
        busy_token_ = token;
    }
}

void exchange::clear() noexcept {
    if (stop.stop_possible()) {
        stop = abandon_ = undeliverable_ = std::stop_source{std::nostopstate};
        abandoned = {};
        why_stopped = stop_reason::none;
        terms = {};
        chain_.reset();
        busy_token_.reset();
        tunnel_.reset();
        taken_ = nullptr;
        clear_additions();
    }
    request_data::clear();
    holds_ = 1;
    body_seen_ = 0;
    answered_ = concluded_ = server_stopping_ = may_switch = false;
}

void exchange::outlive_call() {
    if (!stop.stop_possible()) {
        keep_head();
        keep_peer();
        stop = {};
    }
}

template <class Action>
void exchange::run_stretch(Action action) {
    const exchange_hold held = keep();
    const async::detail::log_tag_scope tagged{log_tag};
    const async::time_point began = owner_->context().refresh_now();
    action();
    // Once it has answered, this call may have gone on to serve the requests behind it.
    check_blocking((concluded_ ? std::max(began, concluded_at_) : owner_->context().refresh_now()) - began);
}

void exchange::host(task<> work, std::stop_source& cancel) {
    outlive_call();
    if (!abandon_.stop_possible()) {
        abandon_ = {};
        abandoned = abandon_.get_token();
    }
    if (!cancel.stop_possible()) {
        cancel = {};
    }
    run_stretch([&] { std::move(work).start_here({cancel.get_token(), this}); });
}

void exchange::resume(std::coroutine_handle<> task) {
    if (at_home()) {
        run_stretch([task] { task.resume(); });
    } else {
        job_context::resume(task);
    }
}

void exchange::check_blocking(async::duration held) const {
    if (held >= blocking_threshold && matched && !matched->executor) {
        warn_of_blocking(*matched, held, *owner_);
    }
}

bool exchange::at_home() const noexcept {
    return async::io_context::try_current() == &owner_->context();
}

void exchange::fail(response_encoder& client, const problem& why) {
    if (!std::exchange(client_, &client)) {
        arrival_ = owner_->context().recent_now();
    }
    refuse(why);
}

void exchange::hang_up() {
    if (heavy_.withdraw()) {
        give_up(stop_reason::client_gone);
    } else if (abandon_.stop_possible()) {
        note_stop(stop_reason::client_gone);
        if (abandon_.request_stop() && pump_) {
            pump_->probe_client();
        }
    }
}

void exchange::on_step_overrun() {
    if (!tunnel_) {  // A tunnel outlasts its steps.
        give_up_for_step(stop_reason::deadline);
    }
}

void exchange::give_up_for_step(sluice::stop_reason why) {
    if (at_home()) {
        give_up(why);
        return;
    }
    note_stop(why);
    // It needs no hold: the handler is waiting for the step, so its end is queued behind this.
    owner_->context().post([this, why] { give_up(why); });
}

void exchange::give_up(sluice::stop_reason why) {
    const exchange_hold held = keep();
    note_stop(why);
    answer(stopped_answer(why));
    stop.request_stop();
}

void exchange::refuse(response&& why) {
    const exchange_hold held = keep();
    note_stop(stop_reason::client_gone);
    if (pump_) {
        undeliverable_.request_stop();
    }
    answer(std::move(why));
    stop.request_stop();
}

void exchange::note_stop(sluice::stop_reason why) noexcept {
    if (auto none = stop_reason::none; stop.stop_possible()) {
        why_stopped.compare_exchange_strong(none, why);
    }
}

}  // namespace sluice::detail
