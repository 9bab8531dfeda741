#pragma once

#include <llhttp.h>

#include "load/client_socket.hpp"

namespace sluice::bench {

/// One HTTP/1.1 connection, which carries one request at a time.
class client_connection : private client_socket {
public:
    using client_socket::client_socket;

    /// `request` must last until `on_answer` or `on_failure`, either of which may come during this call.
    void send(std::string_view request);
    /// Gives up the request, if there is one.
    void close() noexcept;

private:
    virtual void on_body(std::string_view) {}
    virtual void on_answer(int status) = 0;
    virtual void on_failure(const std::string& why) = 0;

    std::string_view next_output() override { return std::exchange(request_, {}); }
    void on_input(std::string_view bytes, bool is_last) override { busy_ ? parse(bytes, is_last) : close(); }
    void on_lost(const std::string& why) override;
    void parse(std::string_view bytes, bool last);

    std::string_view request_;
    llhttp_t parser_{};
    bool busy_ = false;
    bool asks_for_head_ = false;
};

}  // namespace sluice::bench
