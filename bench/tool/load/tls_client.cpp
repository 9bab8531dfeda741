#include "load/tls_client.hpp"

#include <array>

#include <sluice/settings/options.hpp>

#ifdef SLUICE_WITH_OPENSSL
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace sluice::bench {
namespace {

template <class T>
T* made(T* object) {
    return object ? object : throw std::bad_alloc{};
}

class openssl_client_session final : public tls_session {
public:
    openssl_client_session(SSL_CTX* context, const std::string& name)
        : ssl_{made(SSL_new(context)), SSL_free} {
        SSL_set0_rbio(ssl_.get(), made(BIO_new(BIO_s_mem())));
        SSL_set0_wbio(ssl_.get(), made(BIO_new(BIO_s_mem())));
        SSL_set_connect_state(ssl_.get());
        if (!name.empty()) {
            SSL_set_tlsext_host_name(ssl_.get(), name.c_str());
        }
    }

    void decrypt(std::string_view received, std::string& plain) override {
        BIO_write(SSL_get_rbio(ssl_.get()), received.data(), static_cast<int>(received.size()));
        std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
        for (std::size_t size = 0; succeeded(SSL_read_ex(ssl_.get(), record.data(), record.size(), &size));) {
            plain.append(record.data(), size);
        }
    }

    void encrypt(std::string_view& plain, detail::byte_buffer& wire) override {
        constexpr std::size_t max_bytes = 65'536;
        if (std::size_t size = 0;
            !plain.empty() &&
            succeeded(SSL_write_ex(ssl_.get(), plain.data(), std::min(plain.size(), max_bytes), &size))) {
            plain.remove_prefix(size);
        }
        BIO* const output = SSL_get_wbio(ssl_.get());
        if (const std::size_t size = BIO_ctrl_pending(output); size > 0) {
            char* const room = wire.prepare(size);
            wire.commit(room + BIO_read(output, room, static_cast<int>(size)));
        }
    }

private:
    [[nodiscard]] bool succeeded(int result) const {
        const int error = SSL_get_error(ssl_.get(), result);
        if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN) {
            return error == SSL_ERROR_NONE;
        }
        const unsigned long code = ERR_get_error();
        ERR_clear_error();
        if (ERR_GET_REASON(code) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
            throw std::runtime_error{
                std::string{X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get()))} +
                " (--insecure accepts it)"};
        }
        const char* const reason = ERR_reason_error_string(code);
        throw std::runtime_error{std::string{"TLS: "} + (reason ? reason : "failed")};
    }

    std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

}  // namespace

struct tls_client::impl {
    std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context{made(SSL_CTX_new(TLS_client_method())),
                                                         SSL_CTX_free};
    std::string name;  // For SNI. Empty for an IP address, which is never sent.
};

tls_client::tls_client(const url& server, bool insecure, bool speaks_http2)
    : impl_{std::make_unique<impl>()} {
    X509_VERIFY_PARAM* const expected = SSL_CTX_get0_param(impl_->context.get());
    if (X509_VERIFY_PARAM_set1_ip_asc(expected, server.host.c_str()) != 1) {
        impl_->name = server.host;
        if (X509_VERIFY_PARAM_set1_host(expected, server.host.c_str(), server.host.size()) != 1) {
            throw std::runtime_error{"no certificate can be checked against the host " + server.host};
        }
    }
    if (constexpr std::array<unsigned char, 3> http2{2, 'h', '2'}; speaks_http2) {
        SSL_CTX_set_alpn_protos(impl_->context.get(), http2.data(), http2.size());
    }
    if (!insecure) {
        SSL_CTX_set_default_verify_paths(impl_->context.get());
        SSL_CTX_set_verify(impl_->context.get(), SSL_VERIFY_PEER, nullptr);
    }
    ERR_clear_error();
}

std::unique_ptr<tls_session> tls_client::begin() const {
    return std::make_unique<openssl_client_session>(impl_->context.get(), impl_->name);
}
#else
namespace sluice::bench {

struct tls_client::impl {};

tls_client::tls_client(const url& server, bool, bool) {
    throw config_error{server.origin() + ": sluice was built without TLS (SLUICE_WITH_OPENSSL)"};
}

std::unique_ptr<tls_session> tls_client::begin() const {
    return nullptr;
}
#endif

tls_client::~tls_client() = default;

}  // namespace sluice::bench
