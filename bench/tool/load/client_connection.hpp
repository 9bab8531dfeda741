#pragma once

#include <llhttp.h>

#include <sluice/io/detail/poller.hpp>

#include "load/destination.hpp"

namespace sluice::bench {

/// One HTTP/1.1 connection, which carries one request at a time, and connects whenever it has to.
class client_connection : private detail::poll_target {
public:
    client_connection(const destination& server, detail::poller& sockets) noexcept
        : server_{&server}, sockets_{&sockets} {}
    virtual ~client_connection() { close(); }
    client_connection(const client_connection&) = delete;
    client_connection& operator=(const client_connection&) = delete;

    /// `request` must last until `on_answer` or `on_failure`, either of which may come during this call.
    void send(std::string_view request);
    /// Gives up the request, if there is one.
    void close() noexcept;

private:
    virtual void on_body(std::string_view) {}
    virtual void on_answer(int status) = 0;
    virtual void on_failure(const std::string& why) = 0;

    void on_ready(detail::readiness ready) override;
    void on_broken() override { on_ready({.input = true}); }
    template <class Action>
    void guarded(Action action);
    void write();
    void read();
    void parse(std::string_view bytes, bool last);

    const destination* server_;
    detail::poller* sockets_;
    detail::descriptor socket_;
    std::unique_ptr<tls_session> tls_;
    detail::byte_buffer encrypted_;
    std::string_view unsent_;
    llhttp_t parser_{};
    bool busy_ = false;
    bool asks_for_head_ = false;
    bool awaits_room_ = false;
};

}  // namespace sluice::bench
