#include "transport/connection_set.hpp"

#include "plumbing/network_wait.hpp"
#include "transport/connection.hpp"

namespace sluice::detail {

template <class Action>
void connection_set::for_each(Action action) {
    for (const timeouts::wait& each : timeouts_.all()) {
        action(*static_cast<connection*>(each.waiter));
    }
}

connection_set::connection_set(async::io_context& context, transport& carrier, running_clock& clock,
                               const shared_parts& shared, async::unique_function<void()> on_empty)
    : context_{&context},
      transport_{&carrier},
      clock_{&clock},
      limits_{shared.bounds},
      limit_{shared.limit},
      ledger_{shared.ledger},
      outputs_{shared.outputs},
      accepted_{
          &shared.registry->counter("sluice_connections_accepted_total", "Connections that were accepted.")},
      open_{&shared.registry->gauge("sluice_connections_open", "Connections that are open.")},
      on_empty_{std::move(on_empty)},
      timeouts_{context, clock, *shared.bounds,
                [](timeouts::entry& late) { static_cast<connection&>(late).on_timeout(); }},
      loads_{context, shared.ledger->budget()},
      log_{context, *shared.registry},
      next_request_timer_{context, [this] { stop_the_rest(); }},
      last_response_timer_{
          context,
          [this] { for_each([](connection& each) { each.blocked() ? each.abort() : each.close(); }); }} {}

template <class Action>
void connection_set::open(descriptor socket, const protocol_factory& make_protocol, Action then) noexcept {
    if (draining_) {
        return;  // Another thread had no room, and this one may have ended its drain.
    }
    try {
        // The connection owns itself until it closes. The set finds it through the timeout lists.
        connection& opened = *new connection{*this, std::move(socket), make_protocol};
        if (count_++ == 0) {
            const async::duration shortest =
                std::min({limits_->header_timeout, limits_->body_timeout, limits_->idle_timeout});
            clock_->watch(std::min<async::duration>(shortest / 4, std::chrono::seconds{1}));
        }
        accepted_->add();
        open_->add(1);
        then(opened);
    } catch (...) {
        context_->get_scheduler().log().error("cannot take a connection: " +
                                              async::detail::describe(std::current_exception()));
    }
}

void connection_set::adopt(descriptor socket, const protocol_factory& make_protocol,
                           bool knows_client) noexcept {
    open(std::move(socket), make_protocol,
         [knows_client](connection& opened) { std::ignore = knows_client && opened.admit_client(); });
}

void connection_set::refuse(descriptor socket, bool uses_tls) noexcept {
    const auto no_protocol = [uses_tls](channel& wire) {
        wire.peer.uses_tls = uses_tls;
        return nullptr;
    };
    open(std::move(socket), no_protocol, [this](connection& opened) {
        // Each keeps a descriptor while it lingers.
        constexpr std::size_t max_refusing = 16;
        refuse_connection(opened, close_cause::connection_limit,
                          "the server has too many connections (limits.connections)");
        if (refusing_ > max_refusing) {
            opened.close();
        }
    });
}

bool connection_set::make_room() {
    return !limit_->is_reached() || evict_idle(nullptr);
}

bool connection_set::evict_idle(const connection* newcomer) {
    using namespace std::chrono_literals;
    for (const timeout_kind kind : {timeout_kind::close, timeout_kind::request, timeout_kind::head}) {
        const auto can_go = [&](timeouts::entry& entry, async::duration waited) {
            const auto& each = static_cast<connection&>(entry);
            const bool is_eligible =
                each.is_counted(newcomer != nullptr) &&
                (!newcomer || each.peer.address.client_prefix() == newcomer->peer.address.client_prefix());
            // A client needs a moment to send its first request, and more for the whole of a head.
            const bool has_had_time =
                kind == timeout_kind::head ? waited >= 2s : !each.is_new() || waited >= 250ms;
            return is_eligible && has_had_time && !transport_->has_read_from(each) &&
                   !each.has_unread_input();
        };
        if (timeouts::entry* const found = timeouts_.find_oldest(kind, can_go)) {
            static_cast<connection*>(found)->evict(
                newcomer ? "it is idle, and its client needs room (limits.connections_per_client)"
                         : "it is idle, and the server needs room (limits.connections)");
            return true;
        }
    }
    return false;
}

void connection_set::read_every_socket() {
    transport_->complete();
    for_each([this](connection& each) { transport_->receive_now(each); });
    transport_->complete();
}

void connection_set::drain() {
    const async::duration round_trip = network_wait(*context_, longest_usual_round_trip);
    read_every_socket();
    draining_ = true;
    timeouts_.shorten_linger(round_trip);
    async::duration patience{};
    for (const auto& [waiter, what, so_far] : timeouts_.all()) {
        // A request may be on its way. It would be lost by closing now, and its answer will end the
        // connection.
        auto& each = static_cast<connection&>(*waiter);
        const bool is_between_requests =
            what == timeout_kind::request || what == timeout_kind::write || what == timeout_kind::close;
        if (each.is_new() || (is_between_requests && so_far < round_trip)) {
            patience = std::max(patience, each.is_new() ? 2 * round_trip : round_trip);
            next_request_timer_.expire_after(patience);
        } else {
            each.on_server_stop(what == timeout_kind::request);
        }
    }
}

void connection_set::stop_the_rest() {
    read_every_socket();
    for (const timeouts::wait& each : timeouts_.all()) {
        static_cast<connection*>(each.waiter)->on_server_stop(each.what == timeout_kind::request);
    }
}

void connection_set::abort() {
    for_each([this](connection& each) {
        each.on_server_stop(true);
        each.on_grace_end();
        last_response_timer_.expire_after(network_wait(*context_, std::chrono::milliseconds{200}));
    });
}

void connection_set::destroy_later(connection& closed) {
    context_->post([this, owned = std::unique_ptr<connection>{&closed}]() mutable {
        owned.reset();
        open_->add(-1);
        if (--count_ == 0) {
            clock_->rest();
            loads_.rest();
            outputs_->release();
            next_request_timer_.cancel();
            last_response_timer_.cancel();
            on_empty_();
        }
    });
}

}  // namespace sluice::detail
