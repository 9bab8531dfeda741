#pragma once

#include <openssl/ssl.h>

#include "tls/tls.hpp"

namespace sluice::detail {

class openssl_context final : public tls_context {
public:
    explicit openssl_context(const tls_settings& settings);

    [[nodiscard]] std::unique_ptr<protocol> accept(channel& wire,
                                                   const protocol_choice& choice) const override;

private:
    std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
};

}  // namespace sluice::detail
