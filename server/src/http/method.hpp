#pragma once

#include <cstdint>
#include <string_view>

// There is one everlasting copy of each method's name, so its address can stand for it.
namespace sluice::detail {

/// Empty if no request can have that method.
std::string_view known_method(std::string_view method) noexcept;

/// By llhttp's number.
std::string_view method_numbered(std::uint8_t number) noexcept;

}  // namespace sluice::detail
