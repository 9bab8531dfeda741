#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/server/http/cookie.hpp>
#include <sluice/server/http/request.hpp>

namespace sluice {

/// Makes cookies that a client can read, but cannot change or use beyond their time. Safe from any thread.
class cookie_signer {
public:
    /// The first key signs, and any is accepted. Each has at least 32 bytes. Without keys it makes a random
    /// one, which only this process has. Throws `config_error`.
    explicit cookie_signer(std::vector<std::string> keys = {});

    /// The value can be any bytes. The result is `http_only`, by default `same_site::lax`, and valid for its
    /// `max_age`, until it `expires`, or else for a day. Throws `std::invalid_argument` if a browser would
    /// drop it for its size.
    [[nodiscard]] cookie sign(cookie plain) const;

    /// The value, if the request has a valid cookie of that name.
    [[nodiscard]] std::optional<std::string> find(const request& req, std::string_view name) const;
    /// The same, but throws a `problem` with the status 403, which says what is wrong.
    [[nodiscard]] std::string require(const request& req, std::string_view name) const;

private:
    std::vector<std::string> keys_;
};

}  // namespace sluice
