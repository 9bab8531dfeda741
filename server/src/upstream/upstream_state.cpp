#include "upstream/upstream_state.hpp"

namespace sluice::detail {

upstream_state::upstream_state(std::string given_name, const service& served, call_thread& own_thread,
                               overdue_calls& overdue)
    : name{std::move(given_name)},
      own_thread{own_thread},
      overdue{overdue},
      slots{name, served.log},
      meter{served.metrics, name} {
    const metric_labels own{{"upstream", name}};
    served.metrics.watch("sluice_upstream_queue_length", "Attempts that are waiting.", own,
                         [this] { return static_cast<double>(slots.waiting()); });
    served.metrics.watch("sluice_upstream_in_flight", "Attempts that have been sent and have not ended.", own,
                         [this] { return static_cast<double>(slots.in_use()); });
    served.metrics.watch("sluice_upstream_connections", "Open connections, busy or idle.", own,
                         [this] { return static_cast<double>(connections_->open); });
}

void upstream_state::configure(upstream_settings next) {
    slots.configure(next.max_connections, next.max_queue);
    const std::size_t most = next.max_connections;
    if (const std::shared_ptr<const upstream_settings> earlier = settings()) {
        next.generation = earlier->generation + 1;
    }
    settings_.store(std::make_shared<const upstream_settings>(std::move(next)));
    connections_->limit = slot_count_ = max_connections_ = most;
}

void upstream_state::on_call(async::time_point now) {
    const std::scoped_lock lock{window_mutex_};
    window_.on_call(now, slot_count_ < max_connections_ && slots.in_use() >= slot_count_);
    resize_slots();
}

void upstream_state::on_end(async::time_point sent, async::time_point now, concurrency_limiter::ending how) {
    const std::scoped_lock lock{window_mutex_};
    window_.on_end(sent, now, how);
    resize_slots();
}

void upstream_state::resize_slots() {
    const std::size_t most = max_connections_;
    const std::size_t wanted = std::min(window_.limit().value_or(most) + streaming, most);
    if (slot_count_ != wanted) {
        slot_count_ = wanted;
        slots.resize(wanted);
    }
}

void upstream_state::require_settings() const {
    if (max_connections_ == 0) {
        throw std::logic_error{"the upstream '" + name +
                               "' cannot be called before the settings are checked. Use app.before_start"};
    }
}

void upstream_state::replace_network(stand_in replacement) {
    if (settings_.load()) {
        throw std::logic_error{"an upstream must be replaced before the app starts"};
    }
    stand_in_ = std::move(replacement);
}

std::unique_ptr<transfer> upstream_state::start_transfer(const transfer_setup& setup) const {
    return stand_in_ ? stand_in_(setup) : start_network_transfer(setup, connections_);
}

}  // namespace sluice::detail
