#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sluice/server/http/status.hpp>

namespace sluice {

namespace detail {
struct problem_notes;
}

/// One thing that is wrong with a request's input.
struct input_error {
    /// Where it is, as a JSON Pointer (RFC 6901) such as "/lines/2/price".
    std::string pointer;
    std::string detail;
};

/// An error for the client to read, sent as `application/problem+json` (RFC 9457).
/// A handler can return one or throw it. Any other exception gives a 500 that tells the client nothing.
/// It owns all that it holds, and can be moved to any thread.
class problem : public std::runtime_error {
public:
    /// Throws `std::invalid_argument` unless the status is from 200 to 599.
    explicit problem(status code, const std::string& detail = {})
        : std::runtime_error{detail}, code_{detail::checked(code)} {}
    /// `errors` are sent beside the detail.
    problem(status code, const std::string& detail, std::vector<input_error> errors);

    [[nodiscard]] status code() const noexcept { return code_; }
    [[nodiscard]] std::string_view detail() const noexcept { return what(); }
    [[nodiscard]] std::span<const input_error> errors() const noexcept;

private:
    friend detail::problem_notes;

    status code_;
    std::shared_ptr<const std::vector<input_error>> errors_;  // Shared, so that a copy cannot throw.
    std::shared_ptr<const detail::problem_notes> notes_;
};

}  // namespace sluice
