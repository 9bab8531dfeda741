#include "handlers/typed/json_scanner.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <sluice/server/problem.hpp>

#include "handlers/typed/json_mistakes.hpp"
#include "plumbing/utf8.hpp"

namespace sluice::detail {
namespace {

/// JSON begins with an ASCII character, which has a zero byte in these encodings.
bool is_utf16_or_32(std::string_view text) noexcept {
    return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
           text.substr(0, 2).find('\0') != std::string_view::npos;
}

/// The code unit of the `\uXXXX` at the start of `text`.
std::optional<char32_t> escaped_unit(std::string_view text) noexcept {
    std::uint16_t unit = 0;
    const bool is_whole = text.size() >= 6 && text.starts_with("\\u") &&
                          std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr == text.data() + 6;
    return is_whole ? std::optional<char32_t>{unit} : std::nullopt;
}

}  // namespace

std::size_t json_number_length(std::string_view text) noexcept {
    std::size_t length = text.starts_with('-') ? 1 : 0;
    const auto next_is = [&](char one, char other) {
        return length < text.size() && (text[length] == one || text[length] == other);
    };
    const auto take_digits = [&] {
        const std::size_t first = length;
        while (length < text.size() && text[length] >= '0' && text[length] <= '9') {
            ++length;
        }
        return length - first;
    };
    const bool begins_with_zero = next_is('0', '0');
    if (const std::size_t digits = take_digits(); digits == 0 || (begins_with_zero && digits > 1)) {
        return 0;
    }
    if (next_is('.', '.') && (++length, take_digits() == 0)) {
        return 0;
    }
    if (next_is('e', 'E')) {
        ++length;
        length += next_is('+', '-') ? 1U : 0U;
        return take_digits() == 0 ? 0 : length;
    }
    return length;
}

json_scanner::json_scanner(std::string_view text, std::size_t max_depth, std::string_view limit_name)
    : begin_{text.data() + (text.starts_with("\xEF\xBB\xBF") ? 3 : 0)},
      at_{begin_},
      end_{text.data() + text.size()},
      utf8_end_{text.data() + utf8_prefix_length(text)},
      max_depth_{max_depth},
      limit_name_{limit_name} {
    if (is_utf16_or_32(text)) {
        throw problem{status::bad_request, "the JSON is in UTF-16 or UTF-32; it must be encoded as UTF-8"};
    }
}

void json_scanner::skip_blanks() noexcept {
    while (at_ != end_ && (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t')) {
        ++at_;
    }
}

std::string_view json_scanner::rest_of_string(const char* begin, std::string& room) {
    room.assign(begin, at_);
    std::array<char, 2048> piece;
    char* const piece_end = piece.data() + piece.size() - 4;
    char* to = piece.data();
    while (at_ == end_ || *at_ != '"') {
        if (at_ == utf8_end_ || static_cast<unsigned char>(*at_) < ' ') {
            fail("a line break, a tab or another control character in a string must be escaped, as in \\n");
        }
        if (*at_ == '\\') {
            to = decode_escape(to);
        }
        if (to >= piece_end) {
            room.append(piece.data(), std::exchange(to, piece.data()));
        }
        const auto most = static_cast<std::size_t>(std::min(utf8_end_ - at_, piece_end - to));
        const std::size_t plain = copy_until_json_special<past_ascii::go_on>(at_, most, to);
        at_ += plain;
        to += plain;
    }
    ++at_;
    return room.append(piece.data(), to);
}

char* json_scanner::decode_escape(char* to) {
    if (const char meaning = end_ - at_ > 1 ? meaning_of_escape(at_[1]) : '\0') {
        at_ += 2;
        *to = meaning;
        return to + 1;
    }
    const std::optional<char32_t> unit = escaped_unit({at_, end_});
    if (!unit) {
        fail("a backslash in a string must be doubled, or begin an escape such as \\n or \\u00e9");
    }
    at_ += 6;
    char32_t point = *unit;
    if ((point & 0xF800U) == 0xD800) {
        // JavaScript writes half of a surrogate pair for text that was cut between the halves.
        const char32_t next = escaped_unit({at_, end_}).value_or(0);
        const bool is_pair = point < 0xDC00 && (next & 0xFC00U) == 0xDC00;
        at_ += is_pair ? 6 : 0;
        point = is_pair ? 0x10000 + ((point & 0x3FFU) << 10U) + (next & 0x3FFU) : replacement_character;
    }
    return boost::nowide::utf::utf_traits<char>::encode(point, to);
}

std::string_view json_scanner::key(std::string& room) {
    if (peek() != '"') {
        fail("a member's name must be in double quotes");
    }
    const std::string_view name = string(room);
    if (peek() != ':') {
        fail("a colon must follow a member's name");
    }
    ++at_;
    return name;
}

std::string_view json_scanner::word() {
    const std::string_view rest{at_, end_};
    std::size_t length = json_number_length(rest);
    if (length == 0) {
        length = same_text(rest.substr(0, 4), "true") || same_text(rest.substr(0, 4), "null") ? 4 : 0;
        length = same_text(rest.substr(0, 5), "false") ? 5 : length;
    }
    if (length == 0) {
        fail(advice_for_value(rest));
    }
    at_ += length;
    return rest.substr(0, length);
}

void json_scanner::expect_end() {
    skip_blanks();
    if (at_ != end_) {
        fail("there is more after its end");
    }
}

void json_scanner::fail(std::string_view cause) const {
    throw problem{status::bad_request, explain_json_mistake({begin_, at_}, {at_, end_}, cause)};
}

void json_scanner::refuse_as_too_deep() const {
    throw problem{status::bad_request,
                  fmt::format("the JSON is nested deeper than {} ({})", limit_name_, max_depth_)};
}

}  // namespace sluice::detail
