#pragma once

#include <array>
#include <memory>

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// A new key and its certificate, which can also sign others.
struct identity {
    explicit identity(const std::string& name, const identity* issuer = nullptr,
                      const char* other_names = nullptr) {
        X509* const own = certificate.get();
        X509_set_version(own, X509_VERSION_3);
        X509_gmtime_adj(X509_getm_notBefore(own), -3600);
        X509_gmtime_adj(X509_getm_notAfter(own), 3600);
        X509_set_pubkey(own, key.get());
        X509_NAME_add_entry_by_txt(X509_get_subject_name(own), "CN", MBSTRING_UTF8,
                                   reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
        X509_set_issuer_name(own, X509_get_subject_name(issuer ? issuer->certificate.get() : own));
        for (const auto& [kind, value] :
             {std::pair{NID_basic_constraints, "CA:TRUE"}, {NID_subject_alt_name, other_names}}) {
            if (X509_EXTENSION* const made =
                    value ? X509V3_EXT_conf_nid(nullptr, nullptr, kind, value) : nullptr) {
                X509_add_ext(own, made, -1);
                X509_EXTENSION_free(made);
            }
        }
        REQUIRE(X509_sign(own, (issuer ? issuer->key : key).get(), EVP_sha256()) > 0);
    }

    [[nodiscard]] std::string certificate_pem() const {
        return written([this](BIO* to) { PEM_write_bio_X509(to, certificate.get()); });
    }
    [[nodiscard]] std::string key_pem(const char* passphrase = nullptr) const {
        return written([&](BIO* to) {
            PEM_write_bio_PrivateKey(to, key.get(), passphrase ? EVP_aes_128_cbc() : nullptr, nullptr, 0,
                                     nullptr, const_cast<char*>(passphrase));
        });
    }

    std::shared_ptr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
    std::shared_ptr<X509> certificate{X509_new(), X509_free};

private:
    static std::string written(const std::function<void(BIO*)>& write) {
        const std::shared_ptr<BIO> memory{BIO_new(BIO_s_mem()), BIO_free};
        write(memory.get());
        char* start = nullptr;
        const long size = BIO_get_mem_data(memory.get(), &start);
        return {start, start + size};
    }
};

struct tls_client_options {
    int version = TLS1_3_VERSION;
    const identity* own = nullptr;
    SSL_SESSION* resumed = nullptr;
    std::string_view protocols = "\10http/1.1";
    const char* server_name = nullptr;
};

/// A blocking TLS connection, which trusts only `root`.
class tls_client {
public:
    tls_client(http_client connected, const identity& root, const tls_client_options& options = {})
        : wire{std::move(connected)} {
        const std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
        SSL_CTX_set_security_level(context.get(), 0);
        SSL_CTX_set_min_proto_version(context.get(), options.version);
        SSL_CTX_set_max_proto_version(context.get(), options.version);
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), root.certificate.get());
        SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
        ssl.reset(SSL_new(context.get()), SSL_free);
        if (options.own) {
            SSL_use_cert_and_key(ssl.get(), options.own->certificate.get(), options.own->key.get(), nullptr,
                                 1);
        }
        SSL_set_session(ssl.get(), options.resumed);
        SSL_set_alpn_protos(ssl.get(), reinterpret_cast<const unsigned char*>(options.protocols.data()),
                            static_cast<unsigned>(options.protocols.size()));
        SSL_set_tlsext_host_name(ssl.get(), options.server_name);
        SSL_set_fd(ssl.get(), wire.descriptor());
        shook_hands = SSL_connect(ssl.get()) == 1;
    }

    void send(std::string_view bytes) { SSL_write(ssl.get(), bytes.data(), static_cast<int>(bytes.size())); }
    /// Until `ending` has come, or else the end.
    std::string read(std::string_view ending = {}) {
        std::string all;
        std::array<char, 16'384> piece{};
        for (std::size_t size = 0; (ending.empty() || !all.ends_with(ending)) &&
                                   SSL_read_ex(ssl.get(), piece.data(), piece.size(), &size) == 1;) {
            all.append(piece.data(), size);
        }
        return all;
    }
    /// The body of the answer, after which the connection ends.
    std::string last_get(std::string_view target) {
        send(request_text("GET", target, "Connection: close\r\n"));
        const std::string answer = read();
        return answer.empty() ? "no answer" : answer.substr(answer.find("\r\n\r\n") + 4);
    }
    [[nodiscard]] bool closed_in_order() const {
        return (SSL_get_shutdown(ssl.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
    }
    [[nodiscard]] bool talks_to(const identity& server) const {
        return X509_cmp(SSL_get0_peer_certificate(ssl.get()), server.certificate.get()) == 0;
    }

    http_client wire;
    std::shared_ptr<SSL> ssl;
    bool shook_hands = false;
};

}  // namespace sluice::testing
