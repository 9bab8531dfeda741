#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <sluice/async/timer.hpp>
#include <sluice/io/detail/poller.hpp>
#include <sluice/metrics/metrics.hpp>

#include "plumbing/log_throttle.hpp"
#include "transport/listening_socket.hpp"

namespace sluice::detail {

/// Accepts the connections of a listening socket, on one I/O thread.
class acceptor final : private poll_target {
public:
    struct source {
        descriptor socket;
        std::atomic<bool> diverts{false};
    };
    using shared_socket = std::shared_ptr<source>;
    static constexpr int max_in_one_turn = 16;

    /// `on_backlog` is called after a turn that has left connections waiting. Other threads may `accept_some`
    /// of them from the socket that it gets.
    acceptor(async::io_context& context, poller& sockets, metrics& registry, listening_socket socket,
             async::unique_function<void(descriptor)> on_connection,
             async::unique_function<void(const shared_socket&)> on_backlog);
    ~acceptor();
    acceptor(const acceptor&) = delete;
    acceptor& operator=(const acceptor&) = delete;

    /// Accepts up to `most`. Gives the `errno` that has ended that sooner, or 0. Safe from any thread.
    static int accept_some(const source& listening, int most,
                           const async::unique_function<void(descriptor)>& on_connection);

    /// With `reuse_port`: has new clients try again, and so reach the next process. It returns true then, and
    /// `close` should wait for the handshakes that have begun.
    bool divert_newcomers() noexcept;
    /// Accepts the connections that are in the backlog, unless the next process can, and closes the socket.
    void close();

private:
    void on_ready(readiness) override;
    void on_broken() override { pause(ENOTCONN); }

    void pause(int error);

    async::io_context* context_;
    poller* poller_;
    counter* pauses_;
    shared_socket socket_;
    std::shared_ptr<const void> file_;
    socket_sharing sharing_;
    async::unique_function<void(descriptor)> on_connection_;
    async::unique_function<void(const shared_socket&)> on_backlog_;
    async::timer resume_;
    log_throttle warnings_{std::chrono::seconds{10}};
};

}  // namespace sluice::detail
