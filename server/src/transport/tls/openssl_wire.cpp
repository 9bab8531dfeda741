#include "transport/tls/openssl_wire.hpp"

#include <stdexcept>
#include <system_error>

#include <fmt/format.h>
#include <openssl/err.h>

namespace sluice::detail {

openssl_handle make_openssl_context(const SSL_METHOD* role) {
    openssl_handle owned{SSL_CTX_new(role), SSL_CTX_free};
    SSL_CTX* const context = owned.get();
    // The system's configuration may have set the minimum higher.
    if (!context || (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION &&
                     SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) != 1)) {
        throw std::runtime_error{"OpenSSL could not be set up: " + take_load_failure()};
    }
    SSL_CTX_set_options(context, SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
    return owned;
}

std::string take_load_failure() {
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

std::optional<identity_failure> load_identity(SSL_CTX& context, const std::string& certificate,
                                              const std::string& key) {
    const auto unusable = [](std::string_view part, const std::string& file) {
        return identity_failure{part, fmt::format("cannot use '{}': {}", file, take_load_failure())};
    };
    // The key comes first: OpenSSL then drops one that does not match, so a mismatch and an unreadable file
    // give different errors.
    if (SSL_CTX_use_PrivateKey_file(&context, key.c_str(), SSL_FILETYPE_PEM) != 1) {
        return unusable("key", key);
    }
    if (SSL_CTX_use_certificate_chain_file(&context, certificate.c_str()) != 1) {
        return unusable("certificate", certificate);
    }
    if (SSL_CTX_check_private_key(&context) != 1) {
        ERR_clear_error();
        return identity_failure{
            "key", fmt::format("'{}' does not match the first certificate in '{}'", key, certificate)};
    }
    return std::nullopt;
}

bool has_chosen_http2(const SSL& session) noexcept {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(&session, &name, &size);
    return std::string_view{reinterpret_cast<const char*>(name), size} == "h2";
}

void openssl_wire::open_session(SSL_CTX& context) {
    ssl_.reset(SSL_new(&context));
    BIO* const link = ssl_ ? BIO_new(wire_method()) : nullptr;
    if (!link) {
        throw std::bad_alloc{};
    }
    BIO_set_data(link, this);
    BIO_set_init(link, 1);
    SSL_set_bio(ssl_.get(), link, link);
}

const BIO_METHOD* openssl_wire::wire_method() {
    static const BIO_METHOD* const only = [] {
        BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "sluice");
        if (!method) {
            throw std::bad_alloc{};
        }
        BIO_meth_set_read_ex(
            method, [](BIO* link, char* room, std::size_t size, std::size_t* count) noexcept {
                std::string_view& input = static_cast<openssl_wire*>(BIO_get_data(link))->input_;
                *count = input.copy(room, size);
                input.remove_prefix(*count);
                *count > 0 ? BIO_clear_retry_flags(link) : BIO_set_retry_read(link);
                return static_cast<int>(*count > 0);
            });
        BIO_meth_set_write_ex(
            method, [](BIO* link, const char* bytes, std::size_t size, std::size_t* count) noexcept {
                BIO_clear_retry_flags(link);
                try {
                    static_cast<openssl_wire*>(BIO_get_data(link))->wire_output().append({bytes, size});
                } catch (const std::bad_alloc&) {
                    return 0;
                }
                *count = size;
                return 1;
            });
        BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) noexcept {
            return command == BIO_CTRL_FLUSH ? 1L : 0L;
        });
        return method;
    }();
    return only;
}

}  // namespace sluice::detail
