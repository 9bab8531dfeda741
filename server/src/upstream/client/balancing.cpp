// The part of a `connection_pool` that decides which address an exchange goes to.

#include <tuple>

#include "upstream/client/connection_pool.hpp"

namespace sluice::detail {

void connection_pool::place(client_exchange& exchange) noexcept {
    if (!book_.is_current()) {
        if (const upstream_error* const failure = book_.failure()) {
            exchange.on_failure(*failure);
        } else {
            awaiting_name_.push_back(exchange);
            keep_ticking();
        }
        return;
    }
    const std::shared_ptr<server_address>& address = choose_for(exchange);
    exchange.state.address = address.get();
    address->waiting.push_back(exchange);
    ++address->waiting_count;
    serve(address);
}

void connection_pool::place_all(exchange_list& exchanges) noexcept {
    exchange_list taken;
    taken.swap(exchanges);
    taken.clear_and_dispose([this](client_exchange* each) { place(*each); });
}

/// The one with the fewest exchanges, and equal ones in turn.
const std::shared_ptr<server_address>& connection_pool::choose_for(const client_exchange& exchange) noexcept {
    const std::size_t count = addresses_.size();
    if (count == 1) {
        return addresses_.front();
    }
    const auto rank = [&](std::size_t index) {
        const server_address& each = *addresses_[index];
        const bool is_down = each.health.is_down();
        return std::tuple{is_down, is_down && each.failed_up_to >= exchange.state.number,
                          each.health.is_unreachable(), settings_.generates_load ? index : each.load(),
                          (index + count - rotation_) % count};
    };
    std::size_t best = 0;
    for (std::size_t index = 0; index < count; ++index) {
        best = rank(index) < rank(best) ? index : best;
        if (addresses_[index]->health.is_due(now()) && addresses_[index]->dialing_count == 0 &&
            !settings_.generates_load) {
            dial(addresses_[index]);
        }
    }
    rotation_ = (best + 1) % count;
    return addresses_[best];
}

client_exchange& connection_pool::take_waiting(server_address& address) noexcept {
    client_exchange& next = address.waiting.front();
    address.waiting.pop_front();
    --address.waiting_count;
    next.state.address = nullptr;
    return next;
}

void connection_pool::on_slow_dial(server_address& address) noexcept {
    address.health.on_connect_failure(now());
    leave_addresses_that_are_down();
}

void connection_pool::leave_addresses_that_are_down() noexcept {
    const auto is_down = [](const auto& each) { return each->health.is_down(); };
    if (std::ranges::all_of(addresses_, is_down)) {
        return;
    }
    for (const std::shared_ptr<server_address>& each : addresses_) {
        while (is_down(each) && !each->waiting.empty()) {
            to_resend_.push_back(take_waiting(*each));
        }
    }
    place_all(to_resend_);
}

void connection_pool::on_dial_failed(pooled_connection& connection, const upstream_error& error) noexcept {
    const std::shared_ptr<server_address> address = connection.address;
    forget(connection);
    address->health.on_connect_failure(now());
    address->failed_up_to = last_number_;
    book_.refresh_soon();
    // While other connections work, this one has failed only the call that it was for.
    const std::size_t staying =
        address->in_flight > 0 ? std::max<std::size_t>(address->waiting_count, 1) - 1 : 0;
    while (address->waiting_count > std::max(staying, address->dialing_count)) {
        client_exchange& next = take_waiting(*address);
        const bool has_other = std::ranges::any_of(addresses_, [&next](const auto& each) {
            return !each->health.is_down() || each->failed_up_to < next.state.number;
        });
        has_other ? to_resend_.push_back(next) : next.on_failure(error);
    }
    leave_addresses_that_are_down();
    serve(address);
    place_all(to_resend_);
}

void connection_pool::follow_book() noexcept {
    const bool may_multiplex = settings_.version == http_version::http2 ||
                               (settings_.version == http_version::negotiated && settings_.server.is_secure);
    std::vector<std::shared_ptr<server_address>> earlier = std::exchange(addresses_, {});
    for (const socket_address& place : book_.addresses()) {
        const auto known = std::ranges::find(earlier, place, &server_address::place);
        if (known == earlier.end()) {
            addresses_.push_back(std::make_shared<server_address>(place, may_multiplex));
        } else {
            addresses_.push_back(*known);
            earlier.erase(known);
        }
    }
    rotation_ = rotation_ < addresses_.size() ? rotation_ : 0;
    for (const std::shared_ptr<server_address>& gone : earlier) {
        gone->is_gone = true;
        close_idle(*gone);
        while (!gone->waiting.empty()) {
            awaiting_name_.push_back(take_waiting(*gone));
        }
    }
    place_all(awaiting_name_);
}

}  // namespace sluice::detail
