#pragma once

#include <algorithm>
#include <memory>

#include <boost/intrusive/list.hpp>

#include <sluice/server/detail/http_client.hpp>

#include "transport/tls/tls_client.hpp"
#include "upstream/client/client_session.hpp"
#include "upstream/client/socket_address.hpp"

namespace sluice::detail {

using pool_hook =
    boost::intrusive::list_base_hook<boost::intrusive::tag<struct in_pool>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Whether an address is worth calling while others are.
class address_health {
public:
    [[nodiscard]] bool is_down() const noexcept { return state_ != state::up; }
    /// Whether it is time to try a connection that no call waits for.
    [[nodiscard]] bool is_due(async::time_point now) const noexcept { return is_down() && now >= retry_at_; }

    /// Whether the last dial has failed or been slow, which is worse than being down for its answers.
    [[nodiscard]] bool is_unreachable() const noexcept { return state_ == state::unreachable; }

    void on_connected() noexcept { state_ = state::up; }
    void on_connect_failure(async::time_point now) noexcept {
        on_failure(now);
        state_ = state::unreachable;
    }

    /// An address that answers only with errors would otherwise get most calls, as it has the fewest in
    /// flight.
    void on_answer(int status, async::time_point now) noexcept {
        constexpr int max_consecutive_errors = 5;
        errors_ = status >= 502 && status <= 504 ? std::min(errors_ + 1, max_consecutive_errors) : 0;
        if (errors_ == max_consecutive_errors) {
            on_failure(now);
        } else if (errors_ == 0) {
            state_ = state::up;
            pause_ = first_pause;
        }
    }

    void on_failure(async::time_point now) noexcept {
        if (!is_down() || now >= retry_at_) {
            retry_at_ = now + pause_;
            pause_ = std::min(2 * pause_, longest_pause);
        }
        state_ = std::max(state_, state::failing);
    }

private:
    enum class state : std::uint8_t { up, failing, unreachable };

    static constexpr std::chrono::seconds first_pause{1};
    static constexpr std::chrono::seconds longest_pause{16};

    state state_ = state::up;
    int errors_ = 0;
    std::chrono::seconds pause_ = first_pause;
    async::time_point retry_at_;
};

/// One address of a server or of its proxy, and what a pool has there.
struct server_address {
    using connection_list = boost::intrusive::list<pool_hook, boost::intrusive::base_hook<pool_hook>,
                                                   boost::intrusive::constant_time_size<false>>;

    server_address(const socket_address& place, bool may_multiplex)
        : place{place}, may_multiplex{may_multiplex} {}

    [[nodiscard]] std::size_t load() const noexcept { return waiting_count + in_flight; }

    socket_address place;
    /// Those that have room, the most recently used last.
    connection_list available;
    connection_list dialing;
    std::size_t dialing_count = 0;
    exchange_list waiting;
    std::size_t waiting_count = 0;
    std::size_t in_flight = 0;

    address_health health;
    /// Exchanges up to this number have seen a connection to it fail.
    std::uint64_t failed_up_to = 0;
    /// Once the name no longer gives it.
    bool is_gone = false;
    /// If so, one connection at a time is made.
    bool may_multiplex;
    async::time_point last_input;
    /// After how long it last closed an idle connection, and until when that is believed.
    async::duration idle_limit{};
    async::time_point idle_limit_until;
    std::shared_ptr<tls_ticket> ticket = std::make_shared<tls_ticket>();
};

}  // namespace sluice::detail
