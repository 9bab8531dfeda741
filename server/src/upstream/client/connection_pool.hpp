#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "upstream/client/address_book.hpp"
#include "upstream/client/handshake_pacer.hpp"
#include "upstream/client/pooled_connection.hpp"

namespace sluice::detail {

/// Gives each exchange an address and a connection, and another if that is safe after a failure. It closes
/// the connections that are no longer needed.
class connection_pool final : public http_client {
public:
    connection_pool(client_host& host, client_settings settings);
    ~connection_pool() override;

    void start(client_exchange& exchange, const client_request& request) override;
    void give_up(client_exchange& exchange) noexcept override;
    void on_room(client_exchange& exchange) override;
    void upload(client_exchange& exchange, std::optional<std::string_view> piece) override;
    void connect(client_exchange& exchange) override;
    [[nodiscard]] std::size_t peak_connections() const noexcept override { return peak_connections_; }

    // For its connections.

    [[nodiscard]] const client_settings& settings() const noexcept { return settings_; }
    [[nodiscard]] const request_origin& origin() const noexcept { return origin_; }
    void on_dialed(pooled_connection& connection) noexcept;
    void on_slow_dial(server_address& address) noexcept;
    void on_dial_failed(pooled_connection& connection, const upstream_error& error) noexcept;
    /// From inside the session, so the connection is left alone until `settle` or `on_lost`.
    void on_release(client_exchange& exchange, exchange_end how, const upstream_error* error) noexcept;
    void settle(pooled_connection& connection) noexcept;
    void on_lost(pooled_connection& connection, bool was_idle) noexcept;

private:
    [[nodiscard]] async::time_point now() const noexcept { return host_->loop->recent_now(); }

    // Addresses: balancing.cpp.
    void place(client_exchange& exchange) noexcept;
    void place_all(exchange_list& exchanges) noexcept;
    [[nodiscard]] const std::shared_ptr<server_address>& choose_for(const client_exchange& exchange) noexcept;
    void leave_addresses_that_are_down() noexcept;
    void follow_book() noexcept;
    [[nodiscard]] static client_exchange& take_waiting(server_address& address) noexcept;

    // Connections: connection_pool.cpp.
    void serve(const std::shared_ptr<server_address>& address) noexcept;
    [[nodiscard]] pooled_connection* connection_for(const client_exchange& exchange,
                                                    server_address& address) noexcept;
    [[nodiscard]] bool may_be_closing(const pooled_connection& idle,
                                      const client_exchange& exchange) const noexcept;
    [[nodiscard]] bool take_resend(client_exchange& exchange, exchange_end how) const noexcept;
    void dial_for_waiting(const std::shared_ptr<server_address>& address, std::size_t most) noexcept;
    void on_handshake_turn() noexcept;
    void dial(const std::shared_ptr<server_address>& address) noexcept;
    void close(pooled_connection& connection) noexcept;
    void close_idle(server_address& address) noexcept;
    void forget(pooled_connection& connection) noexcept;
    void keep_ticking();
    void on_tick();

    client_host* host_;
    client_settings settings_;
    request_origin origin_;
    address_book book_;
    std::vector<std::shared_ptr<server_address>> addresses_;
    std::size_t rotation_ = 0;
    std::unordered_map<const pooled_connection*, std::shared_ptr<pooled_connection>> connections_;
    std::size_t peak_connections_ = 0;
    exchange_list awaiting_name_;
    exchange_list to_resend_;
    std::uint64_t last_number_ = 0;
    handshake_pacer pacer_{*host_, [this] { on_handshake_turn(); }};
    async::timer tick_{*host_->loop, [this] { on_tick(); }};
};

}  // namespace sluice::detail
