#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <openssl/ssl.h>

#include <sluice/io/detail/byte_buffer.hpp>

// What a server's and a client's use of OpenSSL have in common.

namespace sluice::detail {

using openssl_handle = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

/// A context for TLS 1.2 or newer, which never asks the terminal for a passphrase. Throws
/// `std::runtime_error`.
[[nodiscard]] openssl_handle make_openssl_context(const SSL_METHOD* role);
/// Why a call that loads a file has failed. It clears OpenSSL's errors.
[[nodiscard]] std::string take_load_failure();
struct identity_failure {
    /// "key" or "certificate".
    std::string_view part;
    std::string text;
};
/// Gives the context its certificate chain and key, from those files.
[[nodiscard]] std::optional<identity_failure> load_identity(SSL_CTX& context, const std::string& certificate,
                                                            const std::string& key);
[[nodiscard]] bool has_chosen_http2(const SSL& session) noexcept;

/// Has OpenSSL read from `input_`, and write to `wire_output`, so that it does no I/O itself.
class openssl_wire {
protected:
    ~openssl_wire() = default;

    /// Makes `ssl_`. Throws `std::bad_alloc`.
    void open_session(SSL_CTX& context);

    std::unique_ptr<SSL, void (*)(SSL*)> ssl_{nullptr, SSL_free};
    std::string_view input_;

private:
    [[nodiscard]] virtual byte_buffer& wire_output() = 0;

    static const BIO_METHOD* wire_method();
};

}  // namespace sluice::detail
