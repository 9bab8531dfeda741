#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/server/detail/shape_of.hpp>

namespace sluice::detail {

/// A call's path and query, with a place for each of that many values. It is checked at compile time.
template <std::size_t Values>
struct target_pattern {
    consteval target_pattern(const char* given) : text{given} {
        if (!text.starts_with('/')) {
            throw std::invalid_argument{"a call's path begins with a slash"};
        }
        std::size_t places = 0;
        for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
            if (rest.starts_with("{}") || rest.starts_with("{...}")) {
                ++places;
                rest.remove_prefix(rest.find('}'));
            } else if (rest[0] <= ' ' || rest[0] > '~' || rest[0] == '#' || rest[0] == '{' ||
                       rest[0] == '}') {
                throw std::invalid_argument{"a call's path has only URL characters, {} and {...}"};
            }
        }
        if (places != Values) {
            throw std::invalid_argument{"a call's path needs one {} for each value"};
        }
    }

    std::string_view text;
};

template <class T>
concept url_value = std::convertible_to<const T&, std::string_view> || has_text_form<T>();

[[nodiscard]] std::string text_of_scalar(slot value);

template <class T>
[[nodiscard]] std::string url_text(const T& value) {
    static_assert(url_value<T>,
                  "a value in a path or a query is text, a bool, a number, a described enum, or has a "
                  "sluice::converter to one of those. For a handler's argument, pass `*name`");
    if constexpr (std::convertible_to<const T&, std::string_view>) {
        return std::string{std::string_view{value}};
    } else if constexpr (url_value<T>) {
        return text_of_scalar(any_slot(value));
    }
}

/// Puts each value into its place, escaped. Throws a `problem` with status 400 for one that would name
/// another path.
[[nodiscard]] std::string fill_target(std::string_view pattern, std::span<const std::string> values);

}  // namespace sluice::detail
