#include "transport/tls/openssl_context.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <sluice/settings/options.hpp>

#include "transport/tls/openssl_session.hpp"

namespace sluice::detail {

namespace {

/// The TLS 1.2 ciphers that have forward secrecy and authenticated encryption.
constexpr const char* tls_1_2_ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

bool has_revocation_list(const SSL_CTX* context) noexcept {
    const auto* const trusted = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    for (int index = 0; index < sk_X509_OBJECT_num(trusted); ++index) {
        if (X509_OBJECT_get_type(sk_X509_OBJECT_value(trusted, index)) == X509_LU_CRL) {
            return true;
        }
    }
    return false;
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

openssl_handle load_context(const tls_settings& settings, const tls_identity& identity) {
    openssl_handle owned = make_openssl_context(TLS_server_method());
    SSL_CTX* const context = owned.get();
    if (!SSL_CTX_set_cipher_list(context, tls_1_2_ciphers)) {
        throw std::runtime_error{"OpenSSL could not be set up: " + take_load_failure()};
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);  // Tickets need no lock and no memory.
    SSL_CTX_set_alpn_select_cb(
        context,
        settings.offers_http2 ? choose_application_protocol<true> : choose_application_protocol<false>,
        nullptr);

    const auto require = [&identity](int loaded, std::string_view key, const std::string& file) {
        if (loaded != 1) {
            throw config_error{
                fmt::format("{}.{}: cannot use '{}': {}", identity.section, key, file, take_load_failure())};
        }
    };
    ERR_clear_error();
    if (const auto failure = load_identity(*context, identity.certificate, identity.key)) {
        throw config_error{fmt::format("{}.{}: {}", identity.section, failure->part, failure->text)};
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
        if (has_revocation_list(context)) {
            X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_CRL_CHECK);
        }
        // Nothing is verified when a session is resumed, so a ticket would outlive its certificate.
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        SSL_CTX_set_num_tickets(context, 0);
        SSL_CTX_set_verify(
            context,
            SSL_VERIFY_PEER | (settings.requires_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
            nullptr);
    }
    return owned;
}

}  // namespace

openssl_context::openssl_context(const tls_settings& settings) {
    contexts_.push_back(load_context(settings, settings.usual));
    for (const tls_identity& each : settings.by_name) {
        contexts_.push_back(load_context(settings, each));
    }
    if (contexts_.size() > 1) {
        SSL_CTX_set_tlsext_servername_callback(usual(), choose_certificate);
        SSL_CTX_set_tlsext_servername_arg(usual(), this);
    }
}

int openssl_context::choose_certificate(SSL* session, int*, void* self) noexcept {
    const char* const asked = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    std::string_view name = asked ? asked : "";
    name.remove_suffix(name.ends_with('.') ? 1 : 0);
    // A certificate for the very name comes before one with a wildcard.
    for (const unsigned flags : {unsigned{X509_CHECK_FLAG_NO_WILDCARDS}, 0U}) {
        for (const openssl_handle& each : static_cast<const openssl_context*>(self)->contexts_) {
            if (!name.empty() && X509_check_host(SSL_CTX_get0_certificate(each.get()), name.data(),
                                                 name.size(), flags, nullptr) == 1) {
                return SSL_set_SSL_CTX(session, each.get()) ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
            }
        }
    }
    return SSL_TLSEXT_ERR_NOACK;
}

std::unique_ptr<protocol> openssl_context::accept(channel& wire, const protocol_choice& choice) const {
    return std::make_unique<openssl_session>(wire, shared_from_this(), choice);
}

}  // namespace sluice::detail
