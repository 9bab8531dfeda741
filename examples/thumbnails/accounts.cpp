#include "accounts.hpp"

#include <sodium.h>

namespace thumbnails {

accounts::accounts(const sluice::options& users) : names_{users.sections()} {
    if (sodium_init() < 0) {
        throw std::runtime_error{"libsodium could not start"};
    }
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

}  // namespace thumbnails
