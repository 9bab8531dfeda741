#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <sluice/io/detail/byte_buffer.hpp>

#include "load/url.hpp"

namespace sluice::bench {

/// A client's side of TLS on one connection. It takes bytes and gives bytes.
class tls_session {
public:
    virtual ~tls_session() = default;

    /// Decrypts `received`, and appends the result to `plain`. Both calls throw `std::runtime_error` on
    /// failure.
    virtual void decrypt(std::string_view received, std::string& plain) = 0;
    /// Appends the bytes to send to `wire`, and removes from `plain` what it has encrypted.
    virtual void encrypt(std::string_view& plain, detail::byte_buffer& wire) = 0;
};

class tls_client {
public:
    /// Unless it is `insecure`, a server's certificate must be valid for its host, and trusted by the system.
    tls_client(const url& server, bool insecure, bool speaks_http2);
    ~tls_client();

    [[nodiscard]] std::unique_ptr<tls_session> begin() const;

private:
    struct impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice::bench
