#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sluice/settings/detail/nearest.hpp>
#include <sluice/settings/detail/option_value.hpp>

namespace sluice::detail {

option_value::option_value(double number) {
    // As TOML writes it: never like an integer, and never with a bare point, as "{:#}" has in "1.e+16".
    const std::string text = fmt::to_string(number);
    content_ = text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::optional<std::string> option_value::as_text() const {
    if (const auto* text = std::get_if<std::string>(&content_)) {
        return *text;
    }
    return std::nullopt;
}

std::optional<bool> option_value::as_flag() const {
    const std::string word = fold_name(trim_blanks(as_text().value_or("")));
    if (word == "true" || word == "yes" || word == "on" || word == "1") {
        return true;
    }
    if (word == "false" || word == "no" || word == "off" || word == "0") {
        return false;
    }
    return std::nullopt;
}

template <class Number>
std::optional<Number> option_value::as_number() const {
    std::string digits{trim_blanks(as_text().value_or(""))};
    std::erase(digits, '_');
    const char* const begin = digits.data() + (digits.starts_with('+') ? 1 : 0);
    const char* const end = digits.data() + digits.size();
    Number number{};
    const auto [stop, error] = std::from_chars(begin, end, number);
    if (error != std::errc{} || stop != end || std::isnan(number)) {
        return std::nullopt;
    }
    return number;
}

template std::optional<std::int64_t> option_value::as_number() const;
template std::optional<std::uint64_t> option_value::as_number() const;
template std::optional<double> option_value::as_number() const;

std::vector<std::string> option_value::as_list() const {
    if (const auto* items = std::get_if<std::vector<std::string>>(&content_)) {
        return *items;
    }
    std::vector<std::string> items;
    for (std::string_view rest = std::get<std::string>(content_); !rest.empty();) {
        const std::string_view piece = rest.substr(0, rest.find(','));
        if (const std::string_view item = trim_blanks(piece); !item.empty()) {
            items.emplace_back(item);
        }
        rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
    }
    return items;
}

std::string option_value::quoted() const {
    const auto text = as_text();
    return text ? fmt::format("{:?}", *text) : fmt::format("the list {}", as_list());
}

std::string_view trim_blanks(std::string_view text) noexcept {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace sluice::detail
