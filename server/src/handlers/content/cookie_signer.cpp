#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <sluice/server/http/cookie_signer.hpp>
#include <sluice/server/problem.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/unguessable_id.hpp"
#include "plumbing/base64.hpp"

#ifdef SLUICE_WITH_OPENSSL
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#endif

// A signed value is VALUE.EXPIRY.SIGNATURE: Base64, seconds since the epoch, and Base64 of the HMAC-SHA256 of
// NAME=VALUE.EXPIRY.

namespace sluice {

namespace {

#ifdef SLUICE_WITH_OPENSSL
std::string cookie_signature(const std::string& key, std::string_view text) {
    std::array<char, 32> digest{};
    if (!HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
              reinterpret_cast<const unsigned char*>(text.data()), text.size(),
              reinterpret_cast<unsigned char*>(digest.data()), nullptr)) {
        throw std::runtime_error{"OpenSSL could not sign a cookie"};
    }
    return detail::encode_base64({digest.data(), digest.size()});
}

bool is_same_signature(std::string_view genuine, std::string_view given) noexcept {
    return genuine.size() == given.size() && CRYPTO_memcmp(genuine.data(), given.data(), given.size()) == 0;
}
#else
std::string cookie_signature(const std::string&, std::string_view) {
    throw config_error{
        "cookie_signer needs OpenSSL, but sluice was built without it; configure it with "
        "-DSLUICE_WITH_OPENSSL=ON"};
}

bool is_same_signature(std::string_view, std::string_view) noexcept {
    return false;
}
#endif

struct opened_cookie {
    std::optional<std::string> value;
    std::string_view fault;
};

opened_cookie open_signed(const std::vector<std::string>& keys, std::string_view name,
                          std::string_view text) {
    const std::string_view value = detail::cut(text, '.');
    const std::string_view expiry = detail::cut(text, '.');
    const std::optional<std::int64_t> seconds = detail::from_text<std::int64_t>(std::string{expiry});
    if (!seconds || text.empty()) {
        return {{}, "is not a signed cookie"};
    }
    const std::string covered = fmt::format("{}={}.{}", name, value, expiry);
    if (std::ranges::none_of(keys, [&](const std::string& key) {
            return is_same_signature(cookie_signature(key, covered), text);
        })) {
        return {{}, "has been changed, or was signed with a key that is no longer in use"};
    }
    if (*seconds <= std::time(nullptr)) {
        return {{}, "has expired"};
    }
    return {detail::decode_base64(value), {}};
}

/// Another path or subdomain may have set a cookie of the same name, so it tries a few.
opened_cookie open_any_signed(const std::vector<std::string>& keys, const request& req,
                              std::string_view name) {
    opened_cookie found{{}, "is missing"};
    for (int tries = 8; const auto& [its_name, text] : req.cookies()) {
        if (its_name == name && !found.value && tries-- > 0) {
            found = open_signed(keys, name, text);
        }
    }
    return found;
}

}  // namespace

cookie_signer::cookie_signer(std::vector<std::string> keys) : keys_{std::move(keys)} {
    if (keys_.empty()) {
        keys_.push_back(detail::unguessable_id() + detail::unguessable_id());
    }
    if (std::ranges::any_of(keys_, [](const std::string& key) { return key.size() < 32; })) {
        throw config_error{
            "cookie_signer: each key needs at least 32 bytes. Make one with `openssl rand -hex 32`"};
    }
    std::ignore = cookie_signature(keys_.front(), "a build that cannot sign fails now");
}

cookie cookie_signer::sign(cookie plain) const {
    using clock = std::chrono::system_clock;
    constexpr std::size_t max_cookie_bytes = 4096;
    constexpr std::chrono::seconds longest_life = std::chrono::years{100};
    const std::time_t expiry =
        plain.expires && !plain.max_age
            ? clock::to_time_t(*plain.expires)
            : std::time(nullptr) +
                  std::min(plain.max_age.value_or(std::chrono::days{1}), longest_life).count();
    plain.value = fmt::format("{}.{}", detail::encode_base64(plain.value), expiry);
    plain.value += '.' + cookie_signature(keys_.front(), fmt::format("{}={}", plain.name, plain.value));
    if (const std::size_t size = plain.name.size() + plain.value.size(); size > max_cookie_bytes) {
        throw std::invalid_argument{
            fmt::format("once signed, the cookie '{}' has {} bytes, and browsers keep only {}", plain.name,
                        size, max_cookie_bytes)};
    }
    plain.http_only = true;
    plain.same_site = plain.same_site.value_or(same_site::lax);
    return plain;
}

std::optional<std::string> cookie_signer::find(const request& req, std::string_view name) const {
    return open_any_signed(keys_, req, name).value;
}

std::string cookie_signer::require(const request& req, std::string_view name) const {
    opened_cookie found = open_any_signed(keys_, req, name);
    if (!found.value) {
        throw problem{status::forbidden, fmt::format("the cookie '{}' {}", name, found.fault)};
    }
    return std::move(*found.value);
}

}  // namespace sluice
