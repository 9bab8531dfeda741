#pragma once

#include <concepts>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/text/detail/from_chars.hpp>

namespace sluice::detail {

template <class T>
concept text_convertible = std::same_as<T, std::string> || std::is_arithmetic_v<T>;

std::optional<bool> bool_from_text(std::string_view text) noexcept;

/// Reads all of `text` as a `T`.
template <text_convertible T>
std::optional<T> from_text(std::string&& text) {
    if constexpr (std::same_as<T, std::string>) {
        return std::move(text);
    } else if constexpr (std::same_as<T, bool>) {
        return bool_from_text(text);
    } else {
        T value{};
        const char* const end = text.data() + text.size();
        const auto [stop, error] = number_from_chars(text.data(), end, value);
        // <cmath> would add a tenth to the time that a user's file takes to compile.
        const bool is_finite =
            value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max();
        if (error != std::errc{} || stop != end || !is_finite) {
            return std::nullopt;
        }
        return value;
    }
}

/// Describes what `from_text<T>` accepts, to follow "must be" in an error message.
template <text_convertible T>
std::string expected_text() {
    if constexpr (std::same_as<T, bool>) {
        return "true or false";
    } else if constexpr (std::integral<T>) {
        return "an integer from " + std::to_string(std::numeric_limits<T>::min()) + " to " +
               std::to_string(std::numeric_limits<T>::max());
    } else {
        return std::floating_point<T> ? "a number" : "text";
    }
}

}  // namespace sluice::detail
