#include "tls/openssl_context.hpp"

#include <system_error>

#include <fmt/format.h>
#include <openssl/err.h>

#include <sluice/settings/options.hpp>

#include "tls/openssl_session.hpp"

namespace sluice::detail {

namespace {

/// The TLS 1.2 ciphers that have forward secrecy and authenticated encryption.
constexpr const char* tls_1_2_ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

std::string first_failure() {
    const unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_GET_LIB(error) == ERR_LIB_SYS) {
        return std::generic_category().message(ERR_GET_REASON(error));
    }
    if (ERR_GET_LIB(error) == ERR_LIB_SSL) {
        return ERR_reason_error_string(error);
    }
    return "it must be in PEM format, without a passphrase";
}

/// Never lowers the minimum version, which the system's configuration may have set higher.
bool require_tls_1_2(SSL_CTX* context) noexcept {
    return SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
           SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1;
}

template <bool OffersHttp2>
int choose_application_protocol(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                                const unsigned char* offered, unsigned offered_size, void*) noexcept {
    const std::string_view own = OffersHttp2 ? "\2h2\10http/1.1\10http/1.0" : "\10http/1.1\10http/1.0";
    const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                             reinterpret_cast<const unsigned char*>(own.data()),
                                             static_cast<unsigned>(own.size()), offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

openssl_context::openssl_context(const tls_settings& settings)
    : context_{SSL_CTX_new(TLS_server_method()), SSL_CTX_free} {
    SSL_CTX* const context = context_.get();
    // Without a session ID context, a client with a certificate cannot resume its session.
    const std::string_view name = "sluice";
    if (!context || !require_tls_1_2(context) || !SSL_CTX_set_cipher_list(context, tls_1_2_ciphers) ||
        !SSL_CTX_set_session_id_context(context, reinterpret_cast<const unsigned char*>(name.data()),
                                        static_cast<unsigned>(name.size()))) {
        throw std::runtime_error{"OpenSSL could not be set up: " + first_failure()};
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);  // Tickets need no lock and no memory.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });  // Never prompt.
    SSL_CTX_set_alpn_select_cb(
        context,
        settings.offers_http2 ? choose_application_protocol<true> : choose_application_protocol<false>,
        nullptr);

    const auto require = [&settings](int loaded, std::string_view key, const std::string& file) {
        if (loaded != 1) {
            throw config_error{
                fmt::format("{}.{}: cannot use '{}': {}", settings.section, key, file, first_failure())};
        }
    };
    ERR_clear_error();
    // Load the key first: OpenSSL then drops a mismatched key, so a mismatch and an unreadable file give
    // different errors.
    require(SSL_CTX_use_PrivateKey_file(context, settings.key.c_str(), SSL_FILETYPE_PEM), "key",
            settings.key);
    require(SSL_CTX_use_certificate_chain_file(context, settings.certificate.c_str()), "certificate",
            settings.certificate);
    if (SSL_CTX_check_private_key(context) != 1) {
        ERR_clear_error();
        throw config_error{fmt::format("{}.key: '{}' does not match the first certificate in '{}'",
                                       settings.section, settings.key, settings.certificate)};
    }
    if (!settings.client_ca.empty()) {
        require(SSL_CTX_load_verify_locations(context, settings.client_ca.c_str(), nullptr), "client_ca",
                settings.client_ca);
        auto* const names = SSL_load_client_CA_file(settings.client_ca.c_str());
        require(names ? 1 : 0, "client_ca", settings.client_ca);
        SSL_CTX_set_client_CA_list(context, names);
        // Lets `client_ca` be an intermediate CA alone. Adding its root would admit all that the root has
        // signed.
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
        SSL_CTX_set_verify(
            context,
            SSL_VERIFY_PEER | (settings.requires_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
            nullptr);
    }
}

std::unique_ptr<protocol> openssl_context::accept(channel& wire, const protocol_choice& choice) const {
    return std::make_unique<openssl_session>(wire, *context_, choice);
}

}  // namespace sluice::detail
