#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sluice/server/live.hpp>
#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

/// The user that `bearer_auth` or `basic_auth` authenticated. A handler takes it as `attached<principal>`.
struct principal {
    std::string name;

    [[nodiscard]] std::string to_bytes() const { return name; }
    [[nodiscard]] static principal from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

struct bearer_auth_options {
    /// Pairs of name and token. Tokens are compared in constant time.
    text_pairs tokens{};
    /// Called for a token that is not in `tokens`. Returns the owner's name, or nothing to reject the token.
    /// It starts on the I/O threads, on many at once. `token` is valid until the task ends.
    std::function<task<std::optional<std::string>>(const std::string& token)> verify{};
    std::string realm = "api";
    /// More pairs of name and token, which follow a reload: see `app::follow`.
    std::optional<live<text_pairs>> live_tokens{};
};

struct basic_auth_options {
    /// Pairs of name and password. They are compared in constant time.
    text_pairs users{};
    /// Called for credentials that are not in `users`. It starts on the I/O threads, on many at once. The
    /// arguments are valid until the task ends.
    std::function<task<bool>(const std::string& name, const std::string& password)> verify{};
    std::string realm = "api";
};

/// Answers 401 unless `Authorization` has a known bearer token (RFC 6750). Throws `config_error`.
[[nodiscard]] middleware bearer_auth(bearer_auth_options options);

/// Answers 401 unless `Authorization` has a known name and password (RFC 7617). Throws `config_error`.
[[nodiscard]] middleware basic_auth(basic_auth_options options);

}  // namespace sluice
