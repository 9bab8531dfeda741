#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/text/detail/from_chars.hpp>

#include "plumbing/json_text.hpp"
#include "plumbing/scan.hpp"

namespace sluice::detail {

/// Splits JSON (RFC 8259) into tokens. A syntax error throws a `problem` that gives its place and its cause.
class json_scanner {
public:
    /// `limit_name` is for the message about `max_depth`.
    json_scanner(std::string_view text, std::size_t max_depth, std::string_view limit_name);

    /// The first byte of the next token, or zero at the end.
    [[nodiscard]] char peek() noexcept {
        if (at_ != end_ && *at_ > ' ') {
            return *at_;
        }
        skip_blanks();
        return at_ == end_ ? '\0' : *at_;
    }

    /// Takes the bracket that `peek` has shown. False if `closing` follows at once, which it then takes too.
    [[nodiscard]] bool open(char closing) {
        if (depth_ == max_depth_) {
            refuse_as_too_deep();
        }
        ++at_;
        const bool is_empty = peek() == closing;
        at_ += is_empty ? 1 : 0;
        depth_ += is_empty ? 0 : 1;
        return !is_empty;
    }

    /// Comes after each item. It takes a comma and gives true, or takes `closing`.
    [[nodiscard]] bool has_more(char closing) {
        const char next = peek();
        if (next != ',' && next != closing) {
            fail(closing == '}' ? "a comma or '}' must follow a value"
                                : "a comma or ']' must follow a value");
        }
        ++at_;
        depth_ -= next == ',' ? 0 : 1;
        return next == ',';
    }

    /// Takes these bytes if they are next.
    [[nodiscard]] bool take(std::string_view exactly) noexcept {
        const bool is_next = peek() != '\0' && static_cast<std::size_t>(end_ - at_) >= exactly.size() &&
                             same_text({at_, exactly.size()}, exactly);
        at_ += is_next ? exactly.size() : 0;
        return is_next;
    }

    // A string is decoded into `room` if it has escapes, and is otherwise a view of the text.
    [[nodiscard]] std::string_view string(std::string& room) {
        const char* const begin = ++at_;
        at_ = find_json_special(at_, utf8_end_);
        return at_ != end_ && *at_ == '"' ? std::string_view{begin, at_++} : rest_of_string(begin, room);
    }
    /// Takes a member's name and its colon.
    [[nodiscard]] std::string_view key(std::string& room);
    /// Takes a number, `true`, `false` or `null`.
    [[nodiscard]] std::string_view word();
    /// Takes a number in one pass. False, with nothing taken, for all that needs a closer look by `word`.
    template <class Number>
    [[nodiscard]] bool take_number(Number& value) noexcept {
        const bool is_negative = peek() == '-';
        const char* const first = at_ + (is_negative ? 1 : 0);
        const char* end = first;
        std::uint64_t digits = 0;
        for (; is_digit_at(end); ++end) {
            digits = digits * 10 + static_cast<std::uint64_t>(*end - '0');
        }
        if (end == first || end - first > 18 || (end - first > 1 && *first == '0') || end == end_) {
            return false;
        }
        if constexpr (std::floating_point<Number>) {
            const auto [stop, error] = number_from_chars(at_, end_, value);
            end = error == std::errc{} && (*end != '.' || is_digit_at(end + 1)) ? stop : end_;
        } else {
            const auto wide = static_cast<std::int64_t>(is_negative ? 0 - digits : digits);
            value = static_cast<Number>(wide);
            end = std::in_range<Number>(wide) ? end : end_;
        }
        const bool is_whole = end != end_ && *end != '.' && *end != 'e' && *end != 'E';
        at_ = is_whole ? end : at_;
        return is_whole;
    }
    void expect_end();

    [[nodiscard]] const char* position() const noexcept { return at_; }

private:
    [[nodiscard]] bool is_digit_at(const char* at) const noexcept {
        return at != end_ && *at >= '0' && *at <= '9';
    }
    void skip_blanks() noexcept;
    [[nodiscard]] std::string_view rest_of_string(const char* begin, std::string& room);
    /// Gives the end of what it has written, which is at most four bytes.
    [[nodiscard]] char* decode_escape(char* to);
    [[noreturn]] void fail(std::string_view cause) const;
    [[noreturn]] void refuse_as_too_deep() const;

    const char* begin_;
    const char* at_;
    const char* end_;
    const char* utf8_end_;  // Where the text stops being UTF-8.
    std::size_t depth_ = 0;
    std::size_t max_depth_;
    std::string_view limit_name_;
};

[[nodiscard]] constexpr bool begins_json_number(char first) noexcept {
    return first == '-' || (first >= '0' && first <= '9');
}

/// How many bytes at the start of `text` are a JSON number. Zero if none begins there.
[[nodiscard]] std::size_t json_number_length(std::string_view text) noexcept;

/// For the text of a number.
[[nodiscard]] inline bool is_whole_number(std::string_view word) noexcept {
    return word.find_first_of(".eE") == std::string_view::npos;
}

}  // namespace sluice::detail
