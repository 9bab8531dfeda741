#pragma once

#include <memory>

#include <sluice/io/detail/poller.hpp>

#include "load/destination.hpp"
#include "load/scenario.hpp"

namespace sluice::bench {

/// Told how a request has ended, perhaps while that is being sent.
class request_watcher {
public:
    virtual void on_answer(int status) = 0;
    virtual void on_failure(const std::string& why) = 0;

protected:
    ~request_watcher() = default;
};

/// Carries one request at a time: a connection of HTTP/1.1, or a stream of HTTP/2.
class request_line {
public:
    virtual ~request_line() = default;

    /// Sends the route's request of that number. The route must outlive the line.
    virtual void send(const route_load& route, std::size_t number) = 0;
    /// Gives up the request, without telling the watcher.
    virtual void give_up() = 0;
};

/// One client's connections to the server. It must outlive its lines.
class user_agent {
public:
    virtual ~user_agent() = default;

    [[nodiscard]] virtual std::unique_ptr<request_line> open_line(request_watcher& watcher) = 0;
    [[nodiscard]] virtual std::size_t connections() const noexcept = 0;
};

[[nodiscard]] std::unique_ptr<user_agent> make_http1_agent(const url& server,
                                                           std::unique_ptr<destination> place,
                                                           detail::poller& sockets);
/// Throws `config_error` in a build without HTTP/2.
[[nodiscard]] std::unique_ptr<user_agent> make_http2_agent(const url& server,
                                                           std::unique_ptr<destination> place,
                                                           detail::poller& sockets);

}  // namespace sluice::bench
