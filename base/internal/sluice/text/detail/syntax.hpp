#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <string_view>

// The small grammar that all of HTTP shares (RFC 9110, section 5).

namespace sluice::detail {

/// A set of bytes: the ASCII letters and digits, and some more.
class alphanumeric_and {
public:
    consteval explicit alphanumeric_and(std::string_view more) {
        for (std::size_t code = 0; code < members_.size(); ++code) {
            const std::size_t lower = code | 0x20U;
            members_[code] = (code >= '0' && code <= '9') || (lower >= 'a' && lower <= 'z') ||
                             more.find(static_cast<char>(code)) != std::string_view::npos;
        }
    }
    [[nodiscard]] constexpr bool has(char letter) const noexcept {
        return members_[static_cast<unsigned char>(letter)];
    }
    [[nodiscard]] constexpr bool has_all(std::string_view text) const noexcept {
        unsigned all = 1;  // Without a branch for each byte, as nearly every text passes.
        for (const char letter : text) {
            all &= static_cast<unsigned>(has(letter));
        }
        return all != 0;
    }

private:
    std::array<bool, 256> members_{};
};

inline constexpr alphanumeric_and token_letters{"!#$%&'*+-.^_`|~"};

constexpr bool is_token(std::string_view text) noexcept {
    return !text.empty() && token_letters.has_all(text);
}

constexpr bool is_field_value(std::string_view text) noexcept {
    unsigned char any_control = 0;  // Without a branch for each byte, so that it is vectorised.
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        any_control |= static_cast<unsigned char>((code < ' ' && code != '\t') || code == 0x7f);
    }
    return any_control == 0;
}

constexpr char to_lower(char letter) noexcept {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline std::string lower_case(std::string text) {
    std::ranges::transform(text, text.begin(), to_lower);
    return text;
}

/// Whether the path has that segment, between slashes or backslashes.
constexpr bool has_segment(std::string_view path, std::string_view segment) noexcept {
    for (std::size_t end = 0; end != std::string_view::npos; path.remove_prefix(end + 1)) {
        end = path.find_first_of("/\\");
        if (path.substr(0, end) == segment) {
            return true;
        }
    }
    return false;
}

constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) noexcept {
    return std::ranges::equal(a, b, {}, to_lower, to_lower);
}

/// In any letter case.
constexpr bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) noexcept {
    return std::ranges::any_of(choices,
                               [word](std::string_view each) { return equals_ignoring_case(each, word); });
}

constexpr std::string_view trim(std::string_view text) noexcept {
    constexpr auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
    while (!text.empty() && is_blank(text.back())) {
        text.remove_suffix(1);
    }
    while (!text.empty() && is_blank(text.front())) {
        text.remove_prefix(1);
    }
    return text;
}

/// Returns the part of `text` before the first `separator`, and removes that part and the separator.
constexpr std::string_view cut(std::string_view& text, char separator) noexcept {
    const std::string_view front = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(front.size() + 1, text.size()));
    return front;
}

/// Whether a comma-separated list has that member, in any letter case.
constexpr bool list_contains(std::string_view list, std::string_view member) noexcept {
    while (!list.empty()) {
        if (equals_ignoring_case(trim(cut(list, ',')), member)) {
            return true;
        }
    }
    return false;
}

}  // namespace sluice::detail
