#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/async/io_context.hpp>

namespace sluice::detail {

struct readiness {
    bool input = false;
    bool output = false;

    bool operator==(const readiness&) const = default;
};

class poll_target {
public:
    /// Level-triggered: called repeatedly while the socket stays ready. A call may be spurious.
    virtual void on_ready(readiness ready) = 0;
    /// The connection was reset. Reported whichever events were wanted.
    virtual void on_broken() = 0;

protected:
    ~poll_target() = default;
};

/// Tells one I/O thread which of its sockets are ready. Each transport implements it. A target may still be
/// called after `remove`, until the current job ends.
class poller {
public:
    virtual ~poller() = default;

    /// Throws `std::system_error`.
    virtual void add(int socket, poll_target& target, readiness wanted) = 0;
    virtual void change(int socket, poll_target& target, readiness wanted) = 0;
    /// Call it before closing the socket.
    virtual void remove(int socket) noexcept = 0;

    /// Cancels the poller's own waits, which would keep a host's Asio context running. Call it once no
    /// sockets are left.
    virtual void retire() {}
};

std::unique_ptr<poller> make_asio_poller(async::io_context& context);
std::unique_ptr<poller> make_epoll_poller(async::io_context& context);

/// The values of `server.transport` on this system, the default first.
std::vector<std::string> transport_names();

std::unique_ptr<poller> make_poller(std::string_view transport, async::io_context& context);

}  // namespace sluice::detail
