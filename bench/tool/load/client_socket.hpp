#pragma once

#include <sluice/io/detail/poller.hpp>

#include "load/destination.hpp"

namespace sluice::bench {

/// The bytes of one connection, with or without TLS. It connects whenever it has to.
class client_socket : private detail::poll_target {
public:
    client_socket(const destination& server, detail::poller& sockets) noexcept
        : server_{&server}, sockets_{&sockets} {}
    virtual ~client_socket() { disconnect(); }
    client_socket(const client_socket&) = delete;
    client_socket& operator=(const client_socket&) = delete;

protected:
    /// Sends what `next_output` gives. `on_lost` may come during this call.
    void flush();
    void disconnect() noexcept;
    [[nodiscard]] bool awaits_room() const noexcept { return awaits_room_; }

private:
    /// It must last until the next call. Empty if there is no more.
    [[nodiscard]] virtual std::string_view next_output() = 0;
    /// `is_last` if the server has closed its side. It can throw `std::runtime_error` to end the connection.
    virtual void on_input(std::string_view bytes, bool is_last) = 0;
    virtual void on_lost(const std::string& why) = 0;

    void on_ready(detail::readiness ready) override;
    void on_broken() override { on_ready({.input = true}); }

    template <class Action>
    void guarded(Action action);
    void write();
    void read();

    const destination* server_;
    detail::poller* sockets_;
    detail::descriptor socket_;
    std::unique_ptr<tls_session> tls_;
    detail::byte_buffer encrypted_;
    std::string_view unsent_;
    bool awaits_room_ = false;
};

}  // namespace sluice::bench
