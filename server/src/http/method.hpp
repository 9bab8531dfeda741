#pragma once

#include <cstdint>
#include <string_view>

// Method names are interned: each has one static copy, so they can be compared by address.
namespace sluice::detail {

/// Empty if no request can have that method.
std::string_view known_method(std::string_view method) noexcept;

/// Whether RFC 9110 says that a request with this method is safe to repeat.
bool is_idempotent_method(std::string_view method) noexcept;

/// The name for a value of llhttp's method enum.
std::string_view method_numbered(std::uint8_t number) noexcept;

}  // namespace sluice::detail
