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

    /// Adds to `plain` what `received` brings. Both throw `std::runtime_error`, which says what is wrong.
    virtual void decrypt(std::string_view received, std::string& plain) = 0;
    /// Adds to `wire` whatever is to be sent, and removes from `plain` what that includes.
    virtual void encrypt(std::string_view& plain, detail::byte_buffer& wire) = 0;
};

class tls_client {
public:
    /// Unless it is `insecure`, a server's certificate must be valid for its host, and trusted by the system.
    tls_client(const url& server, bool insecure);
    ~tls_client();

    [[nodiscard]] std::unique_ptr<tls_session> begin() const;

private:
    struct impl;
    std::unique_ptr<impl> impl_;
};

}  // namespace sluice::bench
