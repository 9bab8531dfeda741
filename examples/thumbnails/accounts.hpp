#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sluice/settings/options.hpp>

namespace thumbnails {

/// The users, and their sessions. A session is a signed text, so nothing is stored; it ends with the process.
class accounts {
public:
    /// Each section of `users` is one of them, and has a `password_hash`.
    explicit accounts(const sluice::options& users);

    [[nodiscard]] const std::vector<std::string>& names() const noexcept { return names_; }
    /// Slow by design: Argon2id with 64 MiB.
    [[nodiscard]] bool check(const std::string& user, const std::string& password) const;
    [[nodiscard]] std::string open_session(const std::string& user) const;
    [[nodiscard]] std::optional<std::string> holder_of(std::string_view session) const;

private:
    std::vector<std::string> names_;
    std::map<std::string, std::string> hashes_;
    std::array<unsigned char, 32> key_{};
};

}  // namespace thumbnails
