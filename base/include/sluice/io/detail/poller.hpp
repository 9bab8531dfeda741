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
    /// Called again and again for as long as the socket stays ready. It may turn out not to be.
    virtual void on_ready(readiness ready) = 0;
    /// The socket was reset, whatever it was watched for.
    virtual void on_broken() = 0;

protected:
    ~poll_target() = default;
};

/// Tells one I/O thread which of its sockets are ready: the seam between the transports.
/// A target may still be called after `remove`, until the job that is running has ended.
class poller {
public:
    virtual ~poller() = default;

    /// Throws `std::system_error`.
    virtual void add(int socket, poll_target& target, readiness wanted) = 0;
    virtual void change(int socket, poll_target& target, readiness wanted) = 0;
    /// Comes before the socket is closed.
    virtual void remove(int socket) noexcept = 0;

    /// Once it has no sockets left: gives up its own waits, which would keep a host's Asio context running.
    virtual void retire() {}
};

std::unique_ptr<poller> make_asio_poller(async::io_context& context);
std::unique_ptr<poller> make_epoll_poller(async::io_context& context);

/// The values of `server.transport` on this system, the default first.
std::vector<std::string> transport_names();

std::unique_ptr<poller> make_poller(std::string_view transport, async::io_context& context);

}  // namespace sluice::detail
