#include "handlers/typed/slots.hpp"

#include <algorithm>
#include <cmath>

#include <boost/core/demangle.hpp>
#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/server/detail/json_writer.hpp>
#include <sluice/text/detail/from_chars.hpp>

namespace sluice::detail {
namespace {

template <class Number>
std::errc parse_whole_text(std::string_view text, Number& value) noexcept {
    const auto [stop, error] = number_from_chars(text.data(), text.data() + text.size(), value);
    return stop == text.data() + text.size() ? error : std::errc::invalid_argument;
}

/// For a number that is out of range: whether that is because it is too close to zero.
bool is_tiny(std::string_view number) noexcept {
    const std::size_t exponent = number.find_first_of("eE");
    const std::string_view digits = number.substr(0, exponent);
    const auto point = static_cast<double>(std::min(digits.find('.'), digits.size()));
    double shift = 0;
    if (exponent != std::string_view::npos) {
        const std::string_view power = number.substr(exponent + 1);
        if (parse_whole_text(power.substr(power.starts_with('+') ? 1 : 0), shift) != std::errc{}) {
            return power.starts_with('-');
        }
    }
    return point - static_cast<double>(digits.find_first_of("123456789")) + shift <= 0;
}

template <class Float>
bool parse_float(std::string_view text, Float& value) noexcept {
    const std::errc error = parse_whole_text(text, value);
    if (error == std::errc::result_out_of_range && is_tiny(text)) {
        value = 0;
        return true;
    }
    return error == std::errc{} && std::isfinite(value);
}

bool parse_integer(slot target, std::string_view text) noexcept {
    const bool is_negative = text.starts_with('-');
    std::uint64_t size = 0;
    if (parse_whole_text(text.substr(is_negative ? 1 : 0), size) != std::errc{}) {
        // 2.0 and 1e3 are integers too, as long as a double holds them exactly.
        double value = 0;
        if (parse_whole_text(text, value) != std::errc{} || std::trunc(value) != value ||
            std::abs(value) >= 0x1p53) {
            return false;
        }
        size = static_cast<std::uint64_t>(std::abs(value));
    }
    if (size > (is_negative ? 0 - static_cast<std::uint64_t>(min_integer(*target.type))
                            : max_integer(*target.type))) {
        return false;
    }
    store_integer(target, is_negative ? 0 - size : size);
    return true;
}

bool parse_enumerator(slot target, std::string_view text) {
    const std::vector<enumerator_rules>& all = target.type->rules().enumerators;
    const auto found = std::ranges::find(all, text, &enumerator_rules::name);
    if (found != all.end()) {
        store_integer(target, found->value);
    }
    return found != all.end();
}

std::string_view kind_in_plural(const shape& type) {
    switch (wire_shape(type).kind) {
        case value_kind::boolean:
            return "booleans";
        case value_kind::integer:
            return "integers";
        case value_kind::number:
            return "numbers";
        case value_kind::text:
        case value_kind::enumeration:
            return "strings";
        case value_kind::list:
            return "arrays";
        case value_kind::record:
        case value_kind::map:
            return "objects";
        default:
            return "values";
    }
}

std::string expectation_of_variant(const shape& type) {
    std::vector<std::string> all;
    for (const shape::getter each : type.alternatives) {
        const bool is_list = each().kind == value_kind::list && !each().fixed_size;
        std::string text =
            is_list ? fmt::format("an array of {}", kind_in_plural(each().item())) : expectation(each());
        if (std::ranges::count(all, text) == 0) {
            all.push_back(std::move(text));
        }
    }
    return fmt::to_string(fmt::join(all, " or "));
}

}  // namespace

const shape& present_shape(const shape& type) {
    const shape* inner = &type;
    while (may_be_empty(*inner)) {
        inner = &inner->item();
    }
    return *inner;
}

slot present_value(slot value) {
    while (value.value && may_be_empty(*value.type)) {
        const slot outer = std::exchange(value, {});
        outer.type->for_each(outer.value, [&](slot item, slot) { value = item; });
    }
    return value;
}

const shape& wire_shape(const shape& type) {
    const shape* inner = &present_shape(type);
    while (inner->kind == value_kind::converted) {
        inner = &present_shape(inner->item());
    }
    return *inner;
}

bool parse_scalar(slot target, std::string_view text) {
    switch (target.type->kind) {
        case value_kind::boolean: {
            const std::optional<bool> flag = bool_from_text(text);
            target.as<bool>() = flag.value_or(false);
            return flag.has_value();
        }
        case value_kind::integer:
            return parse_integer(target, text);
        case value_kind::number:
            return target.type->bytes == sizeof(double) ? parse_float(text, target.as<double>())
                                                        : parse_float(text, target.as<float>());
        case value_kind::enumeration:
            return parse_enumerator(target, text);
        default:
            target.as<std::string>().assign(text);
            return true;
    }
}

std::string key_text(slot key) {
    std::string text;
    if (key.type->kind == value_kind::converted) {
        key.type->for_each(key.value, [&](slot wire, slot) { text = key_text(wire); });
    } else if (key.type->kind == value_kind::text) {
        text = text_of(key);
    } else {
        text = key.type->kind == value_kind::enumeration ? enumerator_name(key) : write_json(key);
    }
    return text;
}

const std::string& enumerator_name(slot value) {
    const type_rules& rules = value.type->rules();
    const auto found = std::ranges::find(rules.enumerators, load_integer(value), &enumerator_rules::value);
    if (found == rules.enumerators.end()) {
        throw std::invalid_argument{fmt::format("the value {} of {} has no name in its BOOST_DESCRIBE_ENUM",
                                                static_cast<std::int64_t>(load_integer(value)),
                                                boost::core::demangle(rules.identity->name()))};
    }
    return found->name;
}

std::string expectation(const shape& type) {
    switch (type.kind) {
        case value_kind::boolean:
            return "true or false";
        case value_kind::integer:
            return fmt::format("an integer from {} to {}", min_integer(type), max_integer(type));
        case value_kind::number:
            return "a finite number";
        case value_kind::text:
            return "a string";
        case value_kind::enumeration: {
            std::string names;
            for (const enumerator_rules& each : type.rules().enumerators) {
                names += fmt::format("{}'{}'", names.empty() ? "one of " : ", ", each.name);
            }
            return names;
        }
        case value_kind::converted:
            if (!type.expected.empty()) {
                return std::string{type.expected};
            }
            return type.format.empty() ? expectation(type.item()) + " in a valid form"
                                       : fmt::format("a valid {}", type.format);
        case value_kind::optional:
        case value_kind::omittable:
            return expectation(type.item());
        case value_kind::list:
            return type.fixed_size ? fmt::format("an array of {} items", *type.fixed_size) : "an array";
        case value_kind::variant:
            return expectation_of_variant(type);
        case value_kind::any:
            return "any JSON value";
        default:
            return "an object";
    }
}

}  // namespace sluice::detail
