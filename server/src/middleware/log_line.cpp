#include "middleware/log_line.hpp"

#include <iterator>

#include <boost/nowide/utf/utf.hpp>
#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {
namespace {

constexpr std::size_t max_logged_value_bytes = 2048;
constexpr alphanumeric_and bare_word_letters{"-_.:/"};

/// Code points that a terminal may interpret, or that a reader may treat as a line break.
constexpr bool is_control_point(char32_t point) noexcept {
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x2028 || point == 0x2029;
}

void append_escaped_text(std::string& line, std::string_view value) {
    namespace utf = boost::nowide::utf;
    while (!value.empty()) {
        const char* end = value.data();
        const utf::code_point point = utf::utf_traits<char>::decode(end, value.data() + value.size());
        if (point == utf::illegal || point == utf::incomplete) {
            line += "\\ufffd";
            end = value.data() + 1;
        } else if (is_control_point(point)) {
            fmt::format_to(std::back_inserter(line), "\\u{:04x}", point);
        } else {
            line.append(point == '"' || point == '\\' ? "\\" : "").append(value.data(), end);
        }
        value.remove_prefix(static_cast<std::size_t>(end - value.data()));
    }
}

}  // namespace

log_line::log_line(access_log_format format) : is_json_{format == access_log_format::json} {
    constexpr std::size_t usual_bytes = 400;
    text_.reserve(usual_bytes);
}

void log_line::add_text(std::string_view name, std::string_view value) {
    if (value.empty()) {
        return;
    }
    const std::string_view kept = value.substr(0, max_logged_value_bytes);
    const bool is_word = bare_word_letters.has_all(kept);
    const std::string_view quote = is_word && !is_json_ ? "" : "\"";
    add_name(name);
    text_ += quote;
    if (is_word) {
        text_ += kept;
    } else {
        append_escaped_text(text_, kept);
    }
    text_.append(kept.size() < value.size() ? "..." : "").append(quote);
}

void log_line::add_number(std::string_view name, std::string_view digits) {
    add_name(name);
    text_ += digits;
}

std::string log_line::finish() && {
    return std::move(text_.append(is_json_ ? "}\n" : "\n"));
}

void log_line::add_name(std::string_view name) {
    if (is_json_) {
        text_.append(text_.empty() ? "{\"" : ",\"").append(name).append("\":");
    } else {
        text_.append(text_.empty() ? "" : " ").append(name).append("=");
    }
}

}  // namespace sluice::detail
