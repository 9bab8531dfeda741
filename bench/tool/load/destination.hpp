#pragma once

#include <optional>

#include <sys/socket.h>

#include <sluice/io/detail/descriptor.hpp>

#include "load/tls_client.hpp"

namespace sluice::bench {

/// A server, looked up once.
class destination {
public:
    /// Uses the first of the host's addresses that accepts a connection. Throws `std::runtime_error` if none
    /// does.
    destination(const url& server, bool insecure, bool speaks_http2 = false,
                const std::string& own_address = {});

    /// A socket that has begun to connect, and never blocks. Throws `std::system_error`.
    [[nodiscard]] detail::descriptor connect() const;
    /// Null without TLS.
    [[nodiscard]] std::unique_ptr<tls_session> begin_tls() const { return tls_ ? tls_->begin() : nullptr; }

private:
    sockaddr_storage address_{};
    socklen_t address_size_ = 0;
    sockaddr_storage own_address_{};  // Without a family, the system chooses.
    std::optional<tls_client> tls_;
};

}  // namespace sluice::bench
