#include <array>
#include <charconv>
#include <cmath>

#include <boost/json/visit.hpp>

#include <sluice/server/boost_json.hpp>

#include "basics/utf8.hpp"
#include "typed/slots.hpp"

namespace sluice::detail {
namespace {

/// Writes one document. It gathers the text on the stack, so that a small document is allocated once.
class json_writer {
public:
    json_writer() = default;
    json_writer(const json_writer&) = delete;
    json_writer& operator=(const json_writer&) = delete;

    [[nodiscard]] std::string finish() {
        if (text_.empty()) {
            return {buffer_.data(), at_};
        }
        flush();
        return std::move(text_);
    }

    void write(slot value) {
        switch (value.type->kind) {
            case value_kind::boolean:
                return value.as<bool>() ? put("true") : put("false");
            case value_kind::integer:
                return value.type->is_signed ? write_digits(static_cast<std::int64_t>(load_integer(value)))
                                             : write_digits(load_integer(value));
            case value_kind::number:
                return value.type->bytes == sizeof(double) ? write_float(value.as<double>())
                                                           : write_float(value.as<float>());
            case value_kind::text:
                return write_string(text_of(value));
            case value_kind::enumeration:
                return write_string(enumerator_name(value));
            case value_kind::record:
                return write_record(value);
            case value_kind::list:
            case value_kind::map:
                return write_items(value);
            case value_kind::any:
                return write_any(value.as<boost::json::value>());
            default:
                return write_inner(value);
        }
    }

    void write_string(std::string_view text) {
        put('"');
        const char* const end = text.data() + text.size();
        for (const char* at = text.data(); at != end;) {
            const char* plain_end = find_json_special(at, end);
            // Text that is not ASCII is mostly valid, and then goes out in the same piece.
            for (std::size_t length = 0; plain_end != end && static_cast<signed char>(*plain_end) < 0 &&
                                         (length = utf8_length({plain_end, end})) > 0;) {
                plain_end = find_json_special(plain_end + length, end);
            }
            put({at, plain_end});
            at = plain_end;
            if (at != end) {
                write_escaped(*at++);
            }
        }
        put('"');
    }

private:
    static constexpr std::size_t max_number_bytes = 32;

    [[nodiscard]] std::size_t room() const noexcept {
        return static_cast<std::size_t>(buffer_.data() + buffer_.size() - at_);
    }

    [[gnu::noinline]] void flush(std::string_view more = {}) {
        text_.append(buffer_.data(), at_).append(more);
        at_ = buffer_.data();
    }

    [[gnu::always_inline]] void put(std::string_view piece) {
        if (piece.size() > room()) {
            flush(piece);
        } else {
            at_ = copy_short(piece, at_);
        }
    }

    void put(char letter) {
        if (room() == 0) {
            flush();
        }
        *at_++ = letter;
    }

    [[gnu::noinline]] void write_escaped(char letter) {
        constexpr std::string_view with_short_form = "\"\\\b\f\n\r\t";
        constexpr std::string_view short_forms = "\"\\bfnrt";
        constexpr std::string_view hex_digits = "0123456789abcdef";
        const auto code = static_cast<unsigned char>(letter);
        if (const std::size_t index = with_short_form.find(letter); index != std::string_view::npos) {
            put('\\');
            put(short_forms[index]);
        } else if (code < ' ') {
            put("\\u00");
            put(hex_digits[code / 16]);
            put(hex_digits[code % 16]);
        } else {
            put("\xEF\xBF\xBD");
        }
    }

    template <class Number>
    void write_digits(Number value) {
        if (room() < max_number_bytes) {
            flush();
        }
        at_ = std::to_chars(at_, at_ + max_number_bytes, value).ptr;
    }

    template <class Float>
    void write_float(Float value) {
        if (!std::isfinite(value)) {
            put("null");
            return;
        }
        if (room() < max_number_bytes) {
            flush();
        }
        if (std::same_as<Float, double> && write_short_decimal(value)) {
            return;
        }
        const char* const begin = at_;
        write_digits(value);
        if (find_any<'.', 'e'>(begin, at_) == at_) {
            put(".0");  // Many parsers would otherwise read an integer.
        }
    }

    /// Most numbers that people enter have few decimals, and need no search for the shortest digits. False
    /// for any other, and for those that `to_chars` might write with an exponent.
    bool write_short_decimal(double value) {
        constexpr std::uint64_t scale = 10'000;
        const double size = std::abs(value);
        if (size < 0.01 || size >= 1e9) {
            return false;
        }
        const auto scaled = static_cast<std::uint64_t>(static_cast<std::int64_t>(size * (2 * scale)) + 1) / 2;
        std::uint64_t fraction = scaled % scale;
        if (fraction == 0 || static_cast<double>(scaled) / scale != size) {
            return false;
        }
        if (value < 0) {
            *at_++ = '-';
        }
        at_ = std::to_chars(at_, at_ + max_number_bytes / 2, scaled / scale).ptr;
        *at_++ = '.';
        for (; fraction != 0; fraction = fraction * 10 % scale) {
            *at_++ = static_cast<char>('0' + fraction * 10 / scale);
        }
        return true;
    }

    void write_record(slot record) {
        const type_rules& rules = record.type->rules();
        char before = '{';
        if (!rules.tag_name.empty()) {
            put(std::exchange(before, ','));
            write_string(rules.tag_name);
            put(':');
            write_string(rules.tag_value);
        }
        for (const member_rules& member : rules.members) {
            const slot value = member_slot(record.value, member);
            if (!may_be_empty(*value.type) || !is_left_out(value, rules)) {
                put(std::exchange(before, ','));
                put(member.json_key);
                write(value);
            }
        }
        before == '{' ? put("{}") : put('}');
    }

    static bool is_left_out(slot member, const type_rules& record) {
        bool is_empty = member.type->kind == value_kind::omittable || record.omits_empty;
        member.type->for_each(member.value, [&](slot, slot) { is_empty = false; });
        return is_empty;
    }

    void write_items(slot container) {
        const bool is_map = container.type->kind == value_kind::map;
        bool is_first = true;
        put(is_map ? '{' : '[');
        container.type->for_each(container.value, [&](slot item, slot key) {
            if (!std::exchange(is_first, false)) {
                put(',');
            }
            if (is_map) {
                key.type->kind == value_kind::text ? write(key) : write_string(key_text(key));
                put(':');
            }
            write(item);
        });
        put(is_map ? '}' : ']');
    }

    /// For a container of at most one item.
    [[gnu::noinline]] void write_inner(slot container) {
        if (container.type->kind == value_kind::variant) {
            std::ignore = tag_name_of(*container.type);
        }
        bool is_empty = true;
        container.type->for_each(container.value, [&](slot item, slot) {
            is_empty = false;
            write(item);
        });
        if (is_empty) {
            put("null");
        }
    }

    [[gnu::noinline]] void write_any(const boost::json::value& value) {
        boost::json::visit(
            [this]<class Held>(const Held& held) {
                if constexpr (std::same_as<Held, std::nullptr_t>) {
                    put("null");
                } else if constexpr (std::same_as<Held, boost::json::string>) {
                    write_string(held);
                } else {
                    write(any_slot(held));
                }
            },
            value);
    }

    std::string text_;
    std::array<char, 16'384> buffer_;
    char* at_ = buffer_.data();
};

}  // namespace

std::string write_json(slot value) {
    json_writer writer;
    writer.write(value);
    return writer.finish();
}

std::string json_string(std::string_view text) {
    json_writer writer;
    writer.write_string(text);
    return writer.finish();
}

}  // namespace sluice::detail
