#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include <boost/core/demangle.hpp>
#include <boost/json/visit.hpp>
#include <fmt/format.h>

#include <sluice/server/boost_json.hpp>
#include <sluice/server/detail/json_writer.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "basics/utf8.hpp"

namespace sluice::detail {
namespace {

constexpr alphanumeric_and unescaped_ascii{" !#$%&'()*+,-./:;<=>?@[]^_`{|}~\x7f"};

/// The length of the prefix of `text` that needs no escaping in a JSON string.
std::size_t unescaped_length(std::string_view text) noexcept {
    std::size_t length = 0;
    while (length < text.size()) {
        if (unescaped_ascii.has(text[length])) {
            ++length;
        } else if (const std::size_t bytes = utf8_length(text.substr(length)); bytes > 1) {
            length += bytes;
        } else {
            break;
        }
    }
    return length;
}

void write_escaped(std::string& out, char letter) {
    constexpr std::string_view with_short_form = "\"\\\b\f\n\r\t";
    constexpr std::string_view short_forms = "\"\\bfnrt";
    const auto code = static_cast<unsigned char>(letter);
    if (const std::size_t index = with_short_form.find(letter); index != std::string_view::npos) {
        out += {'\\', short_forms[index]};
    } else if (code < ' ') {
        fmt::format_to(std::back_inserter(out), "\\u{:04x}", code);
    } else {
        out += "\xEF\xBF\xBD";
    }
}

/// Returns what it has appended.
template <class Number>
std::string_view write_digits(std::string& out, Number value) {
    std::array<char, 32> digits;
    const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    const auto count = static_cast<std::size_t>(end - digits.data());
    out.append(digits.data(), count);
    return std::string_view{out}.substr(out.size() - count);
}

template <class Float>
void write_float(std::string& out, Float value) {
    if (!std::isfinite(value)) {
        out += "null";
    } else if (write_digits(out, value).find_first_of(".e") == std::string_view::npos) {
        out += ".0";  // Many parsers would otherwise read an integer.
    }
}

}  // namespace

void write_json_string(std::string& out, std::string_view text) {
    out += '"';
    while (true) {
        const std::size_t length = unescaped_length(text);
        out.append(text.data(), length);
        if (length == text.size()) {
            break;
        }
        write_escaped(out, text[length]);
        text.remove_prefix(length + 1);
    }
    out += '"';
}

void write_json_number(std::string& out, std::int64_t value) {
    write_digits(out, value);
}

void write_json_number(std::string& out, std::uint64_t value) {
    write_digits(out, value);
}

void write_json_number(std::string& out, float value) {
    write_float(out, value);
}

void write_json_number(std::string& out, double value) {
    write_float(out, value);
}

void write_json_any(std::string& out, const void* value) {
    const auto write = [&]<class Held>(const Held& held) {
        if constexpr (std::same_as<Held, std::nullptr_t>) {
            out += "null";
        } else if constexpr (std::same_as<Held, boost::json::string>) {
            write_json_string(out, held);
        } else {
            write_json(out, held);
        }
    };
    boost::json::visit(write, *static_cast<const boost::json::value*>(value));
}

void report_unnamed(const std::type_info& enumeration, std::int64_t value) {
    throw std::invalid_argument{fmt::format("the value {} of {} has no name in its BOOST_DESCRIBE_ENUM",
                                            value, boost::core::demangle(enumeration.name()))};
}

}  // namespace sluice::detail
