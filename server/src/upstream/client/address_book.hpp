#pragma once

#include <list>

#include "upstream/client/name_lookup.hpp"

namespace sluice::detail {

/// The addresses of one name, which it looks up again while they are being used.
class address_book {
public:
    /// `on_change` is called when a look-up has ended, or has taken too long to wait for.
    address_book(async::io_context& loop, name_query query, lookup_allowance allowance,
                 async::unique_function<void()> on_change);

    /// From now on it gives only this one, and looks nothing up.
    void fix(const socket_address& only);

    /// Whether `addresses` can be used. If not, there is a `failure`, or `on_change` will follow.
    [[nodiscard]] bool is_current();
    /// For when none of the addresses works.
    void refresh_soon();
    /// Call it every second or so while anybody waits.
    void on_tick();

    [[nodiscard]] const std::vector<socket_address>& addresses() const noexcept { return addresses_; }
    /// Null unless a look-up has just failed.
    [[nodiscard]] const upstream_error* failure() const noexcept;

private:
    void ask_unless_asked_within(async::duration recently);
    void on_result(std::list<name_lookup>::iterator lookup, lookup_result result);

    async::io_context* loop_;
    name_query query_;
    lookup_allowance allowance_;
    async::unique_function<void()> on_change_;
    std::list<name_lookup> running_;  // The oldest first.
    std::vector<socket_address> addresses_;
    std::optional<upstream_error> failure_;
    std::optional<async::time_point> asked_at_;
    async::time_point unanswered_since_;  // While any look-up is running.
    async::time_point found_at_;
    async::time_point checked_at_;  // When a look-up last ended, or was no longer waited for.
    bool is_fixed_ = false;
};

}  // namespace sluice::detail
