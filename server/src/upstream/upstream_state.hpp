#pragma once

#include <atomic>
#include <memory>
#include <string>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/executor/detail/slot_pool.hpp>

#include "upstream/call_thread.hpp"
#include "upstream/concurrency_limiter.hpp"
#include "upstream/network.hpp"
#include "upstream/overdue_calls.hpp"
#include "upstream/stream_shares.hpp"
#include "upstream/upstream_health.hpp"
#include "upstream/upstream_meter.hpp"

namespace sluice::detail {

/// Starts a transfer that uses no socket.
using stand_in = async::unique_function<std::unique_ptr<transfer>(const transfer_setup&)>;

/// What is behind an `upstream`, and shared by all its calls. Safe from any thread.
class upstream_state {
public:
    /// `own_thread` serves the calls that have no I/O thread.
    upstream_state(std::string name, const service& served, call_thread& own_thread, overdue_calls& overdue);

    /// Calls that have begun keep the settings that they began with.
    void configure(upstream_settings next);
    /// Throws `std::logic_error` before the first `configure`.
    void require_settings() const;
    [[nodiscard]] std::shared_ptr<const upstream_settings> settings() const noexcept {
        return settings_.load();
    }

    /// Only before the first `configure`.
    void replace_network(stand_in replacement);
    [[nodiscard]] bool has_stand_in() const noexcept { return static_cast<bool>(stand_in_); }
    [[nodiscard]] std::unique_ptr<transfer> start_transfer(const transfer_setup& setup) const;

    /// These two tell the `concurrency_limiter` of a call that is not streamed, and follow its limit.
    void on_call(async::time_point now);
    void on_end(async::time_point sent, async::time_point now, concurrency_limiter::ending how);
    /// Whether the calls in flight have taken all of `max_connections`.
    [[nodiscard]] bool is_full() const noexcept { return slots.in_use() >= max_connections_; }

    const std::string name;
    call_thread& own_thread;
    overdue_calls& overdue;
    slot_pool slots;
    stream_shares streams;
    upstream_health health;
    const upstream_meter meter;
    /// The attempts whose callers hold a worker while they wait.
    std::atomic<std::size_t> held_workers{0};
    /// The slots of attempts that stream their request or their answer, and so may take any time.
    std::atomic<std::size_t> streaming{0};

private:
    void resize_slots();

    async::detail::checked_mutex window_mutex_;
    concurrency_limiter window_;
    std::atomic<std::size_t> max_connections_{0};
    std::atomic<std::size_t> slot_count_{0};
    async::detail::atomic_shared<upstream_settings> settings_;
    stand_in stand_in_;
    std::shared_ptr<connection_count> connections_ = std::make_shared<connection_count>();
};

}  // namespace sluice::detail
