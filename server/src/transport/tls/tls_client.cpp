#include "transport/tls/tls_client.hpp"

#ifdef SLUICE_WITH_OPENSSL

#include <cstdlib>
#include <mutex>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "transport/tls/openssl_wire.hpp"

namespace sluice::detail {

namespace {

class openssl_client_session final : public tls_client_session, private openssl_wire {
public:
    openssl_client_session(SSL_CTX& context, const tls_peer& peer) : ticket_{peer.ticket} {
        open_session(context);
        SSL* const ssl = ssl_.get();
        SSL_set_app_data(ssl, this);
        SSL_set_connect_state(ssl);
        expect(peer.host);
        const std::string_view offered = peer.offers_http2 ? "\2h2\10http/1.1" : "\10http/1.1";
        SSL_set_alpn_protos(ssl, reinterpret_cast<const unsigned char*>(offered.data()),
                            static_cast<unsigned>(offered.size()));
        if (!peer.sends_client_certificate) {
            SSL_certs_clear(ssl);
        }
        if (ticket_ && ticket_->session) {
            SSL_set_session(ssl, copy_of(static_cast<SSL_SESSION*>(ticket_->session.get())).get());
        }
    }

    static int on_ticket(SSL* ssl, SSL_SESSION* session) noexcept {
        if (tls_ticket* const kept =
                static_cast<openssl_client_session*>(SSL_get_app_data(ssl))->ticket_.get()) {
            kept->session = copy_of(session);
        }
        return 0;
    }

    bool handshake(std::string_view& input, byte_buffer& wire) override {
        return call(input, wire, [this] { return SSL_do_handshake(ssl_.get()); });
    }

    std::size_t decrypt(std::string_view& input, std::span<char> room, byte_buffer& wire) override {
        std::size_t size = 0;
        return call(input, wire, [&] { return SSL_read_ex(ssl_.get(), room.data(), room.size(), &size); })
                   ? size
                   : 0;
    }

    void encrypt(std::string_view plain, byte_buffer& wire) override {
        std::size_t size = 0;
        std::string_view none;
        if (!call(none, wire, [&] { return SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &size); })) {
            throw tls_failure{"TLS cannot send: the other side is ending or renewing the session"};
        }
    }

    void shut_down(byte_buffer& wire) noexcept override {
        wire_ = &wire;
        if (!has_failed_) {
            SSL_shutdown(ssl_.get());
            ERR_clear_error();
        }
    }

    [[nodiscard]] bool has_ended() const noexcept override {
        return (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
    }
    [[nodiscard]] bool is_within_record() const noexcept override {
        return std::string_view{SSL_rstate_string(ssl_.get())} == "RB";
    }
    [[nodiscard]] bool has_chosen_http2() const noexcept override { return detail::has_chosen_http2(*ssl_); }

private:
    /// OpenSSL spoils a session that has been used, or whose connection has broken.
    static std::shared_ptr<SSL_SESSION> copy_of(const SSL_SESSION* session) {
        return {SSL_SESSION_dup(session), SSL_SESSION_free};
    }

    /// An address is checked against the certificate's addresses, and is never sent as a name (RFC 6066).
    void expect(std::string host) {
        X509_VERIFY_PARAM* const expected = SSL_get0_param(ssl_.get());
        if (X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) == 1) {
            return;
        }
        host.resize(host.size() - (host.ends_with('.') ? 1 : 0));
        X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        // To OpenSSL, an empty name is any host, and one that begins with a dot is any below that.
        if (host.empty() || host.starts_with('.') ||
            X509_VERIFY_PARAM_set1_host(expected, host.data(), host.size()) != 1 ||
            SSL_set_tlsext_host_name(ssl_.get(), host.c_str()) != 1) {
            throw tls_failure{"no certificate can be checked against its host"};
        }
    }

    /// False if OpenSSL needs more input, or the session has ended.
    template <class Call>
    bool call(std::string_view& input, byte_buffer& wire, Call into_openssl) {
        input_ = input;
        wire_ = &wire;
        if (ERR_peek_error() != 0) {
            ERR_clear_error();
        }
        const int result = into_openssl();
        input = input_;
        if (result == 1) {
            return true;
        }
        if (const int error = SSL_get_error(ssl_.get(), result);
            error != SSL_ERROR_WANT_READ && error != SSL_ERROR_ZERO_RETURN) {
            fail();
        }
        return false;
    }

    [[noreturn]] void fail() {
        has_failed_ = true;
        const unsigned long error = ERR_peek_error();
        ERR_clear_error();
        if (ERR_GET_REASON(error) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
            throw tls_failure{fmt::format("its certificate was not accepted: {}",
                                          X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get())))};
        }
        if (ERR_GET_REASON(error) == SSL_R_WRONG_VERSION_NUMBER) {
            throw tls_failure{"it does not speak TLS on that port"};
        }
        const char* const reason = ERR_reason_error_string(error);
        throw tls_failure{fmt::format("TLS has failed: {}", reason ? reason : "OpenSSL gives no reason")};
    }

    byte_buffer& wire_output() override { return *wire_; }

    std::shared_ptr<tls_ticket> ticket_;
    byte_buffer* wire_ = nullptr;
    bool has_failed_ = false;
};

/// A small image may have the system's bundle, but not the links through which OpenSSL finds it.
void trust_system(SSL_CTX* context) {
    SSL_CTX_set_default_verify_paths(context);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): sluice sets none
    bool has_bundle = std::getenv(X509_get_default_cert_file_env()) != nullptr ||
                      sk_X509_OBJECT_num(X509_STORE_get0_objects(SSL_CTX_get_cert_store(context))) > 0;
    for (const char* const bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                     "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
        has_bundle = has_bundle || SSL_CTX_load_verify_file(context, bundle) == 1;
    }
    ERR_clear_error();
}

class openssl_client final : public tls_client {
public:
    explicit openssl_client(tls_client_settings settings) : settings_{std::move(settings)} {}

    void load() const override {
        const std::scoped_lock lock{mutex_};
        if (!context_) {
            context_ = make_context();
        }
    }

    [[nodiscard]] std::unique_ptr<tls_client_session> connect(const tls_peer& peer) const override {
        return std::make_unique<openssl_client_session>(*context_, peer);
    }

private:
    [[nodiscard]] openssl_handle make_context() const {
        openssl_handle owned = make_openssl_context(TLS_client_method());
        SSL_CTX* const context = owned.get();
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
        SSL_CTX_sess_set_new_cb(context, openssl_client_session::on_ticket);
        SSL_CTX_set_post_handshake_auth(context, 1);
        SSL_CTX_set_verify(context, settings_.verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
        // Lets `ca_file` be an intermediate CA alone, or the server's own certificate.
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);

        const auto require = [](int loaded, const std::string& file) {
            if (loaded != 1) {
                throw tls_failure{fmt::format("cannot use '{}': {}", file, take_load_failure())};
            }
        };
        ERR_clear_error();
        if (!settings_.ca_file.empty()) {
            require(SSL_CTX_load_verify_file(context, settings_.ca_file.c_str()), settings_.ca_file);
        } else if (settings_.verifies) {
            trust_system(context);
        }
        if (settings_.key.empty()) {
            return owned;
        }
        if (const auto failure = load_identity(*context, settings_.certificate, settings_.key)) {
            throw tls_failure{failure->text};
        }
        return owned;
    }

    tls_client_settings settings_;
    mutable std::mutex mutex_;
    mutable openssl_handle context_{nullptr, SSL_CTX_free};
};

}  // namespace

std::shared_ptr<const tls_client> make_tls_client(tls_client_settings settings) {
    return std::make_shared<openssl_client>(std::move(settings));
}

}  // namespace sluice::detail

#else

namespace sluice::detail {

std::shared_ptr<const tls_client> make_tls_client(tls_client_settings) {
    struct missing final : tls_client {
        void load() const override {
            throw tls_failure{"sluice was built without TLS (SLUICE_WITH_OPENSSL)"};
        }
        [[nodiscard]] std::unique_ptr<tls_client_session> connect(const tls_peer&) const override {
            return nullptr;
        }
    };
    return std::make_shared<missing>();
}

}  // namespace sluice::detail

#endif
