#pragma once

#include <optional>

#include <sluice/async/timer.hpp>

#include "upstream/client/client_link.hpp"
#include "upstream/client/client_session.hpp"
#include "upstream/client/proxy_handshake.hpp"
#include "upstream/client/server_address.hpp"

namespace sluice::detail {

class connection_pool;

/// One connection of a pool. It is dialed in stages, and then has a session.
class pooled_connection final : public client_link,
                                public pool_hook,
                                private session_wire,
                                private due_list::entry {
public:
    pooled_connection(connection_pool& pool, client_host& host, std::shared_ptr<server_address> to);

    /// Whatever happens, the pool hears of it only later.
    void dial();
    /// Without telling the pool.
    void shut() noexcept;

    // These are the session's. They too tell the pool of a failure only later.
    void send(client_exchange& exchange) noexcept;
    void resume(client_exchange& exchange) noexcept;
    void cancel(client_exchange& exchange) noexcept;

    [[nodiscard]] bool is_ready() const noexcept { return stage_ == stage::ready; }
    [[nodiscard]] bool is_idle() const noexcept { return is_ready() && exchange_count_ == 0; }
    [[nodiscard]] bool is_spent() const noexcept {
        return is_retired || address->is_gone || session_->is_spent();
    }
    [[nodiscard]] bool has_room() const noexcept {
        return !is_retired && !address->is_gone && session_->has_room();
    }
    [[nodiscard]] const client_session& session() const noexcept { return *session_; }

    const std::shared_ptr<server_address> address;
    const async::time_point made_at = host_->loop->recent_now();
    async::time_point last_input = made_at;
    async::time_point idle_since = made_at;
    /// Whether it has carried an answer, or has been idle.
    bool is_used = false;
    /// It gets no more exchanges.
    bool is_retired = false;

private:
    enum class stage : std::uint8_t { socket, proxy_tls, lookup, tunnel, tls, session_setup, ready };

    /// Begins the next stage that this connection needs.
    void advance();
    [[nodiscard]] bool begin_stage();
    void look_up_server();
    void begin_session();
    void on_timer();
    void tell_pool() noexcept;
    template <class Action>
    void fail_later_if_throws(Action action) noexcept;

    void on_connect_event() override;
    void on_established() override { advance(); }
    [[nodiscard]] std::span<char> room_for_input() override {
        return session_ ? session_->room_for_input() : std::span<char>{};
    }
    void on_input(std::string_view bytes) override;
    void on_input_end() override;
    void on_drained() override;
    void on_lost(const upstream_error& error) noexcept override;
    void on_settled() noexcept override;

    [[nodiscard]] byte_buffer& output() override { return plain_output(); }
    void flush() override { send_output(); }
    [[nodiscard]] bool is_blocked() const noexcept override { return awaits_room(); }
    void write_soon() noexcept override;
    void set_reading(bool reading) override { want_input(reading); }
    [[nodiscard]] std::uint64_t bytes_sent() const noexcept override { return sent_bytes(); }
    void release(client_exchange& exchange, exchange_end how, const upstream_error* error) noexcept override;

    void run_due() override;
    void close_on_failure() noexcept override {}

    connection_pool* pool_;  // Only while it is open.
    stage stage_ = stage::socket;
    std::size_t exchange_count_ = 0;
    std::size_t recent_input_ = 0;  // Since the last exchange ended.
    exchange_list answered_;        // They are told last of all, as they may then use the pool.
    bool awaits_backlog_ = false;
    std::exception_ptr failure_;  // For `run_due` to report.
    std::optional<name_lookup> lookup_;
    std::optional<socket_address> server_address_;  // For a SOCKS proxy.
    std::unique_ptr<proxy_handshake> tunnel_;
    std::unique_ptr<client_session> session_;
    async::timer timer_{*host_->loop, [this] { on_timer(); }};
};

}  // namespace sluice::detail
