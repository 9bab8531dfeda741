#pragma once

#include <vector>

#include <openssl/ssl.h>

#include "transport/tls/openssl_wire.hpp"
#include "transport/tls/tls.hpp"

namespace sluice::detail {

class openssl_context final : public tls_context, public std::enable_shared_from_this<openssl_context> {
public:
    explicit openssl_context(const tls_settings& settings);

    [[nodiscard]] std::unique_ptr<protocol> accept(channel& wire,
                                                   const protocol_choice& choice) const override;
    /// What a handshake starts from. It needs this object until it has ended.
    [[nodiscard]] SSL_CTX* usual() const noexcept { return contexts_.front().get(); }

private:
    static int choose_certificate(SSL* session, int* alert, void* self) noexcept;

    std::vector<openssl_handle> contexts_;  // One for each certificate, the usual one first.
};

}  // namespace sluice::detail
