#include "transport/connection_set.hpp"

#include "transport/connection.hpp"

namespace sluice::detail {

connection_set::connection_set(async::io_context& context, poller& sockets, const limits& bounds,
                               metrics& registry, async::unique_function<void()> on_empty)
    : context_{&context},
      poller_{&sockets},
      limits_{&bounds},
      accepted_{&registry.counter("sluice_connections_accepted_total", "Connections that were accepted.")},
      open_{&registry.gauge("sluice_connections_open", "Connections that are open.")},
      on_empty_{std::move(on_empty)},
      timeouts_{context, bounds} {}

void connection_set::adopt(descriptor socket, const protocol_factory& make_protocol) noexcept {
    try {
        // The connection owns itself until it closes. The set finds it through the timeout lists.
        new connection{*this, std::move(socket), make_protocol};
        ++count_;
        accepted_->add();
        open_->add(1);
    } catch (...) {
        context_->get_scheduler().log().error("cannot take a connection: " +
                                              async::detail::describe(std::current_exception()));
    }
}

void connection_set::drain() {
    // Read every socket first, so that a request that has already arrived is served.
    batch_.complete();
    for (timeouts::entry* const each : timeouts_.all()) {
        static_cast<connection*>(each)->on_ready({.input = true});
    }
    batch_.complete();
    draining_ = true;
    for (timeouts::entry* const each : timeouts_.all()) {
        static_cast<connection*>(each)->on_server_stop();
    }
}

void connection_set::close_all() {
    for (timeouts::entry* const each : timeouts_.all()) {
        static_cast<connection*>(each)->close();
    }
}

void connection_set::destroy_later(connection& closed) {
    context_->post([this, owned = std::unique_ptr<connection>{&closed}]() mutable {
        owned.reset();
        open_->add(-1);
        if (--count_ == 0) {
            on_empty_();
        }
    });
}

}  // namespace sluice::detail
