#pragma once

#include <charconv>
#include <concepts>

namespace sluice::detail {

/// As `std::from_chars`, in the general or the fixed format, but by the C library.
template <std::floating_point Float>
std::from_chars_result float_from_chars(const char* first, const char* last, Float& value,
                                        std::chars_format format = std::chars_format::general) noexcept;

/// `std::from_chars`, for code that may read floating point: libc++ 19 has it only for integers.
template <class Number>
std::from_chars_result number_from_chars(const char* first, const char* last, Number& value,
                                         auto... base_or_format) noexcept {
    if constexpr (requires { std::from_chars(first, last, value, base_or_format...); }) {
        return std::from_chars(first, last, value, base_or_format...);
    } else {
        return float_from_chars(first, last, value, base_or_format...);
    }
}

}  // namespace sluice::detail
