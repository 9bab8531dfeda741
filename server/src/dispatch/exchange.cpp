#include "dispatch/exchange.hpp"

#include <fmt/format.h>

#include "dispatch/failure.hpp"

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

exchange::exchange(dispatcher& owner) noexcept
    : owner_{&owner}, deadline_{owner.context(), [this] { give_up(stop_reason::deadline); }}, heavy_{owner} {}

void exchange::begin(responder& client, std::optional<std::uint64_t> body_length) {
    client_ = &client;
    arrival_ = owner_->context().recent_now();
    matched = owner_->served().routes.find(method_name, encoded_path, encoded_params);
    if (!matched) {
        answer_unrouted();
        return;
    }
    // What is answered within this call is never in flight beside another request of this thread.
    const bool passes_through =
        body_length == 0 && !matched->executor && matched->handler.plain && !matched->options.max_in_flight;
    if (!passes_through && !enter_flight()) {
        return;
    }
    if (body_length == 0) {
        invoke();
    } else if (body_length > body_limit()) {
        refuse_large_body();
    } else {
        keep_head();
        client.want_body();
    }
}

void exchange::add_body(std::string_view piece) {
    if (concluded_) {
        return;
    }
    if (piece.size() > body_limit() - content.size()) {
        refuse_large_body();
    } else {
        content += piece;
    }
}

void exchange::end_body() {
    if (!concluded_) {
        arrival_ = owner_->context().recent_now();
        invoke();
    }
}

void exchange::fail(responder& client, const problem& why) {
    if (!std::exchange(client_, &client)) {
        arrival_ = owner_->context().recent_now();
    }
    conclude(why);
}

void exchange::hang_up() {
    if (heavy_.withdraw()) {
        give_up(stop_reason::client_gone);
    } else if (abandon_.stop_possible()) {
        note_stop(stop_reason::client_gone);
        abandon_.request_stop();
    }
}

void exchange::clear() noexcept {
    if (stop.stop_possible()) {
        stop = abandon_ = std::stop_source{std::nostopstate};
        abandoned = {};
        why_stopped = stop_reason::none;
    }
    request_data::clear();
    holds_ = 1;
    concluded_ = false;
}

void exchange_let_go::operator()(exchange* held) const noexcept {
    if (--held->holds_ == 0) {
        if (std::exchange(held->in_flight_, false)) {
            --held->matched->in_flight;
        }
        held->owner_->recycle(*held);
    }
}

exchange_hold exchange::keep() noexcept {
    ++holds_;
    return exchange_hold{this};
}

void exchange::release() noexcept {
    const exchange_hold protocols{this};
    if (std::exchange(client_, nullptr) && !concluded_) {
        heavy_.withdraw();
        give_up(owner_->why_let_go_);
    }
}

bool exchange::enter_flight() {
    in_flight_ = true;
    const std::size_t most = matched->options.max_in_flight.value_or(owner_->served().bounds.route_in_flight);
    if (++matched->in_flight <= most) {
        return true;
    }
    conclude(busy_answer(
        fmt::format("the route has {} requests in flight ({})", most,
                    matched->options.max_in_flight ? "its max_in_flight" : "limits.route_in_flight")));
    return false;
}

void exchange::answer_unrouted() {
    const std::string allowed = owner_->served().routes.allowed_methods(encoded_path);
    if (allowed.empty()) {
        conclude(problem{status::not_found, "no route has this path"});
    } else if (method_name == "OPTIONS") {
        conclude(response{status::no_content}.set_header("Allow", allowed));
    } else {
        conclude(response{problem{status::method_not_allowed, "this path takes " + allowed}}.set_header(
            "Allow", allowed));
    }
}

std::uint64_t exchange::body_limit() const noexcept {
    return matched->options.max_body.value_or(owner_->served().bounds.body_bytes);
}

void exchange::refuse_large_body() {
    conclude(problem{status::content_too_large,
                     fmt::format("the body is longer than {} bytes ({})", body_limit(),
                                 matched->options.max_body ? "the route's max_body" : "limits.body_bytes")});
}

void exchange::invoke() {
    if (matched->executor || matched->handler.coroutine) {
        invoke_for_later();
        return;
    }
    response answer = call_plain();
    const async::time_point now = owner_->context().refresh_now();
    check_blocking(now - arrival_);
    conclude_at(now, std::move(answer));
}

void exchange::invoke_for_later() {
    keep_head();
    stop = {};
    try {
        set_terms();
    } catch (...) {
        conclude(answer_for_exception(*this, owner_->served().log));
        return;
    }
    if (matched->executor) {
        heavy_.start(keep());
        owner_->context().refresh_now();  // The backend may have run it here.
        return;
    }

    abandon_ = {};
    abandoned = abandon_.get_token();
    if (terms.deadline > async::duration{}) {
        deadline_.expire_at(arrival_ + *terms.deadline);
    }
    const exchange_hold held = keep();
    answer_from_coroutine(keep()).start_here(inheritance());
    check_blocking(owner_->context().refresh_now() - arrival_);
}

void exchange::set_terms() {
    const route_options& options = matched->options;
    terms = {.kind = {.owner = matched->number},
             .level = options.priority ? options.priority(*this) : priority::normal,
             .bytes = head.size() + content.size(),
             .arrival = arrival_,
             .deadline = options.deadline};
    if (const std::string key = options.affinity ? options.affinity(*this) : ""; !key.empty()) {
        terms.affinity = std::hash<std::string>{}(key);
    }
    holds_worker_of = matched->executor;
}

response exchange::call_plain() noexcept {
    try {
        return matched->handler.plain(*this);
    } catch (...) {
        return answer_for_exception(*this, owner_->served().log);
    }
}

task<response> exchange::call_coroutine() {
    try {
        co_return co_await matched->handler.coroutine(*this);
    } catch (...) {
        co_return answer_for_exception(*this, owner_->served().log);
    }
}

task<> exchange::answer_from_coroutine(exchange_hold) {
    response answer = co_await call_coroutine();
    if (!at_home()) {
        co_await owner_->context().schedule();
    }
    deadline_.cancel();
    conclude(std::move(answer));
}

void exchange::resume(std::coroutine_handle<> task) {
    if (matched->executor || !at_home()) {
        task.resume();
        return;
    }
    const exchange_hold held = keep();
    const async::time_point began = owner_->context().refresh_now();
    task.resume();
    // Once it has answered, this call may have gone on to serve the requests behind it.
    check_blocking((concluded_ ? std::max(began, answered_at_) : owner_->context().refresh_now()) - began);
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

bool exchange::at_home() const noexcept {
    return async::io_context::try_current() == &owner_->context();
}

void exchange::check_blocking(async::duration held) const {
    if (held >= blocking_threshold) {
        warn_of_blocking(*matched, held, *owner_);
    }
}

void exchange::give_up(sluice::stop_reason why) {
    const exchange_hold held = keep();
    note_stop(why);
    conclude(stopped_answer(why));
    stop.request_stop();
}

void exchange::note_stop(sluice::stop_reason why) noexcept {
    if (auto none = stop_reason::none; stop.stop_possible()) {
        why_stopped.compare_exchange_strong(none, why);
    }
}

void exchange::conclude(response&& answer) {
    conclude_at(owner_->context().refresh_now(), std::move(answer));
}

void exchange::conclude_at(async::time_point now, response&& answer) {
    if (std::exchange(concluded_, true)) {
        return;
    }
    answered_at_ = now;
    owner_->meter_.record(matched, method_name, answer.code(), now - arrival_);
    if (client_) {
        client_->send(std::move(answer));
    }
}

}  // namespace sluice::detail
