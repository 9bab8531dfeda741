#include "dispatch/in_flight_place.hpp"

#include <fmt/format.h>

#include <sluice/async/timeout.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

bool in_flight_place::enter() {
    if (is_held_) {
        return true;
    }
    const route& matched = *exchange_->matched();
    if (matched.options.max_in_flight ? has_own_limit() : limit() < in_flight_quota::exact_below) {
        return enter_by_share();
    }
    shared_ = nullptr;
    is_held_ = exchange_->owner().in_flight().try_enter(matched, limit());
    if (!is_held_) {
        refuse({});
    }
    return is_held_;
}

std::size_t in_flight_place::limit() const noexcept {
    const std::size_t usual = exchange_->request.bounds->route_in_flight;
    return has_own_limit() ? exchange_->matched()->options.max_in_flight.value_or(usual) : usual;
}

/// On a cached route, that limit is for the runs.
bool in_flight_place::has_own_limit() const noexcept {
    return exchange_->matched()->options.max_in_flight && !exchange_->endpoint.asks_cache();
}

bool in_flight_place::enter_by_share() {
    const route& matched = *exchange_->matched();
    const service& served = exchange_->owner().served();
    // A job that came as bytes has had its turn in a fair order, and has a queue to go back to.
    const bool is_job = exchange_->endpoint.preset() && !exchange_->is_shared_run();
    shared_ = &served.in_flight.of(matched.number, served.routes.all().size(), limit());
    client_ = is_job ? 0 : exchange_->client_id();
    const async::time_point now = since_ = exchange_->loop().recent_now();
    is_granted_ = false;
    granted_.emplace();

    std::unique_lock lock{shared_->mutex};
    const in_flight_shares::verdict given = shared_->shares.enter(client_, now, is_job ? nullptr : this);
    if (given == in_flight_shares::verdict::entered) {
        is_held_ = true;
        return true;
    }
    const async::duration holding_time = shared_->shares.holding_time(now);
    async::duration patience = shared_->shares.max_wait(now);
    lock.unlock();
    if (given == in_flight_shares::verdict::refused) {
        refuse(holding_time);
        return false;
    }
    if (matched.options.deadline > async::duration{}) {
        patience = std::min<async::duration>(patience, *matched.options.deadline / 2);
    }
    exchange_->start_task(wait_for_place(patience, exchange_), exchange_->own_waits, stop_scope::handler);
    return false;
}

task<> in_flight_place::wait_for_place(async::duration patience, exchange_ref) {
    try {
        task<> waiting = with_timeout(wait_for_grant(), patience);
        co_await std::move(waiting);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): timed out, or cancelled
    }
    const async::time_point now = exchange_->loop().recent_now();
    std::unique_lock lock{shared_->mutex};
    shared_->shares.give_up(*this, now);
    is_held_ = is_granted_;
    const async::duration holding_time = shared_->shares.holding_time(now);
    lock.unlock();
    if (!exchange_->is_answered()) {
        is_held_ ? exchange_->enter_endpoint() : refuse(holding_time);
    }
}

task<> in_flight_place::wait_for_grant() {
    co_await granted_->wait();
}

void in_flight_place::on_granted(async::time_point now) noexcept {
    is_granted_ = true;
    since_ = now;
    granted_->notify();
}

void in_flight_place::refuse(async::duration holding_time) {
    const bool is_own = has_own_limit();
    exchange_->respond(refusal_answer(refusal_reason::in_flight,
                                      fmt::format("the route has {} requests in flight ({})", limit(),
                                                  is_own ? "its max_in_flight" : "limits.route_in_flight"),
                                      holding_time));
}

void in_flight_place::give_back() noexcept {
    is_held_ = false;
    if (!shared_) {
        exchange_->owner().in_flight().leave(*exchange_->matched(), limit());
        return;
    }
    const std::scoped_lock lock{shared_->mutex};
    shared_->shares.leave(client_, since_, exchange_->loop().recent_now());
}

}  // namespace sluice::detail
