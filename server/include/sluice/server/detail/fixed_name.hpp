#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace sluice::detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct fixed_name {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): that is what a literal is.
    consteval fixed_name(const char (&text)[Size]) { std::copy_n(text, Size, letters.begin()); }
    [[nodiscard]] constexpr std::string_view view() const noexcept { return {letters.data(), Size - 1}; }

    std::array<char, Size> letters{};
};

}  // namespace sluice::detail
