#pragma once

#include <cstdint>
#include <string>

#include <sluice/async/timer.hpp>

#include "http/descriptor.hpp"
#include "transport/poller.hpp"

namespace sluice::detail {

struct listening_socket {
    descriptor socket;
    std::uint16_t port = 0;
    /// As a URL has it: "127.0.0.1:8080" or "[::1]:8080".
    std::string authority;
};

/// Throws `std::system_error`, which names the address and the port.
listening_socket listen_on(const std::string& address, std::uint16_t port);

/// Accepts the connections of a listening socket, on one I/O thread.
class listener final : private poll_target {
public:
    listener(async::io_context& context, poller& sockets, descriptor socket,
             async::unique_function<void(descriptor)> on_connection);
    ~listener();
    listener(const listener&) = delete;
    listener& operator=(const listener&) = delete;

    /// Takes the connections that are waiting, and refuses later ones.
    void close();

private:
    void on_ready(readiness) override;
    void on_broken() override { pause(ENOTCONN); }

    bool accept_one();
    void pause(int error);

    async::io_context* context_;
    poller* poller_;
    descriptor socket_;
    async::unique_function<void(descriptor)> on_connection_;
    async::timer resume_;
    async::time_point next_warning_;
};

}  // namespace sluice::detail
