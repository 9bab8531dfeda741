#pragma once

#include <array>
#include <memory>
#include <string>

#include "upstream/client/client_host.hpp"

namespace sluice::detail {

/// The bytes of one connection to a server, on the loop's transport. It can have two layers of TLS: one for a
/// proxy, and one inside that. A handshake is bulk work, and waits for its turn.
class client_link : public socket_link,
                    private bulk_queue::entry,
                    public std::enable_shared_from_this<client_link> {
public:
    /// Closes the socket, and drops what is unsent. Only `on_settled` may follow.
    void close() noexcept;

    [[nodiscard]] bool is_open() const noexcept { return !is_closed_; }
    /// Asks the socket whether the server has closed it, or has sent something that nobody has read yet.
    [[nodiscard]] bool has_unread_input() const noexcept;

protected:
    explicit client_link(client_host& host) noexcept : socket_link{{}}, host_{&host} {}
    ~client_link() = default;

    /// Begins to connect, or goes on with that. False if it must be called again a little later, as the
    /// backlog of a Unix socket is full. Throws `upstream_error`.
    [[nodiscard]] bool connect(const socket_address& address, const client_settings& settings);
    /// Throws `tls_failure`.
    void add_tls(const tls_client& trust, const tls_peer& peer);
    [[nodiscard]] bool has_chosen_http2() const noexcept;

    // As in `session_wire`.
    [[nodiscard]] byte_buffer& plain_output() { return output_below(layer_count_); }
    void send_output();
    [[nodiscard]] bool awaits_room() const noexcept { return wanted.output || socket_error_ != 0; }
    void want_input(bool reading);
    /// Keeps the socket off the ring, whose small buffers would only hand a large answer back.
    void expect_large_input(bool is_expected) noexcept { prefers_large_reads = is_expected; }
    [[nodiscard]] std::uint64_t sent_bytes() const noexcept { return sent_bytes_; }

    /// Runs `action`, and then `on_settled`. An exception loses the connection.
    template <class Action>
    void guarded(Action action) noexcept {
        try {
            action();
        } catch (const std::exception&) {
            lose_to_exception();
        }
        on_settled();
    }

    client_host* host_;

private:
    struct tls_layer {
        std::unique_ptr<tls_client_session> session;
        bool is_established = false;
        std::string handshake_input;
        byte_buffer plain;
    };

    /// The socket may have connected, or failed to: `connect` finds out.
    virtual void on_connect_event() = 0;
    /// The socket is connected, or a layer of TLS is established.
    virtual void on_established() = 0;
    [[nodiscard]] virtual std::span<char> room_for_input() = 0;
    virtual void on_input(std::string_view bytes) = 0;
    virtual void on_input_end() = 0;
    virtual void on_drained() = 0;
    /// It must `close`.
    virtual void on_lost(const upstream_error& error) noexcept = 0;
    virtual void on_settled() noexcept = 0;

    void on_received(const char* bytes, std::ptrdiff_t result) noexcept final;
    void on_sent(std::ptrdiff_t result) noexcept final;
    void on_released() final { carrier().let_go(*this); }
    [[nodiscard]] transport& carrier() const noexcept final { return *carrier_; }
    void run_bulk() final;

    void open_socket(const socket_address& address, const client_settings& settings);
    [[nodiscard]] byte_buffer& output_below(std::size_t layer) {
        return layer == 0 ? unsent->tail() : layers_[layer - 1].plain;
    }
    /// The bytes have passed the layers below that one.
    void pass_up(std::size_t layer, std::string_view bytes);
    void receive_in_place();
    void decrypt(std::size_t layer, std::string_view bytes);
    void ask_for_handshake_turn();
    void handshake();
    void end_input(int error);
    void after_write(std::ptrdiff_t result);
    void want(readiness next);
    void lose_to_exception() noexcept;

    transport* carrier_ = host_->carrier;
    std::array<tls_layer, 2> layers_;
    std::size_t layer_count_ = 0;
    std::uint64_t sent_bytes_ = 0;
    std::size_t sent_in_a_row_ = 0;
    int socket_error_ = 0;  // It is reported once all input has been read, which may have an early answer.
    bool is_connected_ = false;
    bool is_local_ = false;
    bool has_plain_input_ = false;
    bool reads_to_end_ = false;
    bool is_closed_ = false;
};

}  // namespace sluice::detail
