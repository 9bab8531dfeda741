#include "accounts.hpp"

#include <sodium.h>

namespace thumbnails {

accounts::accounts(const sluice::options& users) : names_{users.sections()} {
    if (sodium_init() < 0) {
        throw std::runtime_error{"libsodium could not start"};
    }
    crypto_auth_keygen(key_.data());
    for (const std::string& name : names_) {
        hashes_[name] = users.section(name).get("password_hash", "");
    }
}

bool accounts::check(const std::string& user, const std::string& password) const {
    if (hashes_.empty()) {
        return false;
    }
    // An unknown name takes as long as a wrong password, so the time does not tell who exists.
    const auto found = hashes_.find(user);
    const std::string& hash = (found == hashes_.end() ? hashes_.begin() : found)->second;
    return crypto_pwhash_str_verify(hash.c_str(), password.data(), password.size()) == 0 &&
           found != hashes_.end();
}

std::string accounts::open_session(const std::string& user) const {
    std::array<unsigned char, crypto_auth_BYTES> signature{};
    crypto_auth(signature.data(), reinterpret_cast<const unsigned char*>(user.data()), user.size(),
                key_.data());
    std::array<char, 2 * crypto_auth_BYTES + 1> digits{};
    return user + "." + sodium_bin2hex(digits.data(), digits.size(), signature.data(), signature.size());
}

std::optional<std::string> accounts::holder_of(std::string_view session) const {
    const std::string user{session.substr(0, session.rfind('.'))};
    const std::string genuine = open_session(user);
    const bool matches = genuine.size() == session.size() &&
                         sodium_memcmp(genuine.data(), session.data(), session.size()) == 0;
    return matches ? std::optional{user} : std::nullopt;
}

}  // namespace thumbnails
