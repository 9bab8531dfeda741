#pragma once

#include <map>
#include <string>
#include <vector>

#include <sluice/settings/options.hpp>

namespace thumbnails {

class accounts {
public:
    /// Each section of `users` is one of them, and has a `password_hash`.
    explicit accounts(const sluice::options& users);

    [[nodiscard]] const std::vector<std::string>& names() const noexcept { return names_; }
    /// Slow by design: Argon2id with 64 MiB.
    [[nodiscard]] bool check(const std::string& user, const std::string& password) const;

private:
    std::vector<std::string> names_;
    std::map<std::string, std::string> hashes_;
};

}  // namespace thumbnails
