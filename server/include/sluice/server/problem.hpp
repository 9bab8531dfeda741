#pragma once

#include <stdexcept>
#include <string>

#include <sluice/server/status.hpp>

namespace sluice {

/// An error for the client to read, sent as `application/problem+json` (RFC 9457).
/// A handler can return one or throw it. Any other exception gives a 500 that tells the client nothing.
/// It owns all that it holds, and can be moved to any thread.
class problem : public std::runtime_error {
public:
    /// Throws `std::invalid_argument` unless the status is from 200 to 599.
    explicit problem(status code, const std::string& detail = {})
        : std::runtime_error{detail}, code_{detail::checked(code)} {}

    [[nodiscard]] status code() const noexcept { return code_; }
    [[nodiscard]] std::string_view detail() const noexcept { return what(); }

private:
    status code_;
};

}  // namespace sluice
