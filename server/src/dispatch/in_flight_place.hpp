#pragma once

#include <cstdint>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/task.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/in_flight_table.hpp"

namespace sluice::detail {

/// A request's place among the unfinished ones of its route. The default limit is only a backstop, and is
/// counted by an `in_flight_quota`. One that somebody has chosen is divided by `in_flight_shares`.
class in_flight_place final : private in_flight_shares::waiter {
public:
    explicit in_flight_place(exchange& owner) noexcept : exchange_{&owner} {}

    /// False if it has refused the request, or is waiting. Once it has waited for a place, it calls
    /// `exchange::enter_endpoint` again.
    [[nodiscard, gnu::noinline]] bool enter();
    void leave() noexcept {
        if (is_held_) {
            give_back();
        }
    }

private:
    [[nodiscard]] std::size_t limit() const noexcept;
    [[nodiscard]] bool has_own_limit() const noexcept;
    [[nodiscard]] bool enter_by_share();
    task<> wait_for_place(async::duration patience, exchange_ref);
    task<> wait_for_grant();
    void on_granted(async::time_point now) noexcept override;
    void refuse(async::duration holding_time);
    void give_back() noexcept;

    exchange* exchange_;
    in_flight_table::entry* shared_ = nullptr;  // Null under an `in_flight_quota`.
    std::uint64_t client_ = 0;
    // While the request waits, the mutex of `shared_` guards these two.
    bool is_granted_ = false;
    async::time_point since_;
    bool is_held_ = false;
    std::optional<async::detail::wakeup> granted_;
};

}  // namespace sluice::detail
