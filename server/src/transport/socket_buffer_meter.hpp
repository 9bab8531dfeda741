#pragma once

#include <algorithm>
#include <unordered_map>

#include <boost/intrusive/list.hpp>

#include <sluice/async/timer.hpp>

#include "http/memory_account.hpp"
#include "transport/socket_link.hpp"

namespace sluice::detail {

/// Counts the socket buffers of one thread's connections, which can take megabytes each. The kernel does not
/// say when they fill or drain, so a socket that holds something, or is not being read, is measured again
/// every so often.
class socket_buffer_meter {
public:
    socket_buffer_meter(async::io_context& loop, const memory_budget& budget) noexcept
        : budget_{&budget}, timer_{loop, [this] { measure_watched(); }} {}

    /// This much may pass through a socket unmeasured. The smaller the budget, the less.
    [[nodiscard]] std::uint64_t bytes_between_measurements() const noexcept {
        return std::clamp<std::uint64_t>(budget_->size() / 8192, negligible_bytes, 262'144);
    }
    void measure(socket_link& link, memory_account& account);
    void forget(socket_link& link) noexcept;
    /// For when there are no connections.
    void rest() noexcept { timer_.cancel(); }

private:
    struct load
        : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
        socket_link* link = nullptr;
        memory_account* account = nullptr;
        byte_reservation share;
    };

    void measure_watched();
    void start_timer();

    const memory_budget* budget_;
    boost::intrusive::list<load, boost::intrusive::constant_time_size<false>> watched_;
    std::unordered_map<const socket_link*, load> loads_;  // Here, so that an idle connection is no larger.
    async::timer timer_;
};

}  // namespace sluice::detail
