#include <algorithm>
#include <cmath>
#include <cstdint>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sluice/settings/detail/nearest.hpp>
#include <sluice/settings/detail/option_value.hpp>
#include <sluice/text/detail/from_chars.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text, auto... base) {
    Number number{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = number_from_chars(text.data(), end, number, base...);
    return error != std::errc{} || stop != end || std::isnan(number) ? std::nullopt : std::optional{number};
}

/// Whether one pair of brackets is around all of it, and is not that of an address such as [::1].
bool is_bracketed_list(std::string_view text) noexcept {
    int depth = 0;
    const std::string_view::const_iterator closing = std::ranges::find_if(text, [&depth](char letter) {
        depth += static_cast<int>(letter == '[') - static_cast<int>(letter == ']');
        return depth == 0;
    });
    const bool is_address = std::ranges::count(text, ':') > 1 &&
                            text.find_first_not_of("[]0123456789abcdefABCDEF:.") >= text.find('%');
    return text.starts_with('[') && closing == text.end() - 1 && !is_address;
}

}  // namespace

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
    digits.erase(0, digits.starts_with('+') ? 1 : 0);
    for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
        if (digits.starts_with(prefix)) {
            const auto whole = parse_number<std::uint64_t>(digits.substr(2), base);
            return whole ? parse_number<Number>(std::to_string(*whole)) : std::nullopt;
        }
    }
    if (const std::optional<Number> number = parse_number<Number>(digits)) {
        return number;
    }
    // Helm writes 1048576 as 1.048576e+06.
    const std::optional<long double> real = parse_number<long double>(digits);
    const bool is_whole = real && std::abs(*real) < 1e20L && *real == std::trunc(*real);
    return is_whole ? parse_number<Number>(fmt::format("{:.0f}", *real)) : std::nullopt;
}

template std::optional<std::int64_t> option_value::as_number() const;
template std::optional<std::uint64_t> option_value::as_number() const;
template std::optional<double> option_value::as_number() const;

std::optional<std::vector<std::string>> option_value::as_list() const {
    if (const auto* items = std::get_if<std::vector<std::string>>(&content_)) {
        return *items;
    }
    std::string_view rest = trim_blanks(std::get<std::string>(content_));
    const bool has_brackets = is_bracketed_list(rest);
    if (has_brackets) {
        rest = trim_blanks(rest.substr(1, rest.size() - 2));
        // Helm writes a list as [a b]. And a comma between quotes would be part of an item.
        const bool may_be_several =
            rest.find(',') == std::string_view::npos && rest.find(' ') != std::string_view::npos;
        if (may_be_several || rest.find_first_of("\"'") != std::string_view::npos) {
            return std::nullopt;
        }
    }
    std::vector<std::string> items;
    while (!rest.empty()) {
        if (const std::string_view item = trim_blanks(cut(rest, ',')); !item.empty()) {
            items.emplace_back(item);
        }
    }
    return items;
}

std::string option_value::quoted() const {
    const auto text = as_text();
    return text ? fmt::format("{:?}", *text)
                : fmt::format("the list {}", std::get<std::vector<std::string>>(content_));
}

std::string_view trim_blanks(std::string_view text) noexcept {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace sluice::detail
