#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/io/detail/byte_buffer.hpp>

namespace sluice::detail {

struct tls_failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A client's side of TLS on one connection. Its members take what they use from `input`, append what must be
/// sent to `wire`, and throw `tls_failure`.
class tls_client_session {
public:
    virtual ~tls_client_session() = default;

    /// True once it is done.
    [[nodiscard]] virtual bool handshake(std::string_view& input, byte_buffer& wire) = 0;
    /// Gives the size of one record, for which there must be room. Zero if it needs more input, or
    /// `has_ended`.
    [[nodiscard]] virtual std::size_t decrypt(std::string_view& input, std::span<char> room,
                                              byte_buffer& wire) = 0;
    virtual void encrypt(std::string_view plain, byte_buffer& wire) = 0;
    virtual void shut_down(byte_buffer& wire) noexcept = 0;

    [[nodiscard]] virtual bool has_ended() const noexcept = 0;
    [[nodiscard]] virtual bool is_within_record() const noexcept = 0;
    [[nodiscard]] virtual bool has_chosen_http2() const noexcept = 0;

    static constexpr std::size_t max_record_bytes = 16'384;
};

/// What a server has given to resume a session with. For one thread.
struct tls_ticket {
    std::shared_ptr<void> session;
};

struct tls_peer {
    /// A name or an IP address, which the certificate must have.
    std::string host;
    bool offers_http2 = false;
    bool sends_client_certificate = false;
    /// May be null.
    std::shared_ptr<tls_ticket> ticket{};
};

struct tls_client_settings {
    // File paths. Without a `ca_file`, the system's authorities are trusted.
    std::string ca_file{};
    std::string certificate{};
    std::string key{};
    bool verifies = true;
};

/// Whom a client trusts, and who it is. Safe from any thread.
class tls_client {
public:
    virtual ~tls_client() = default;

    /// Reads the files, once, so it is not for an I/O thread. Throws `tls_failure`.
    virtual void load() const = 0;
    /// Only after `load`.
    [[nodiscard]] virtual std::unique_ptr<tls_client_session> connect(const tls_peer& peer) const = 0;
};

/// In a build without TLS, its `load` fails.
[[nodiscard]] std::shared_ptr<const tls_client> make_tls_client(tls_client_settings settings);

}  // namespace sluice::detail
