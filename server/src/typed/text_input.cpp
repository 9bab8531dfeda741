#include <fmt/format.h>

#include <sluice/server/detail/text_input.hpp>

#include "typed/slots.hpp"

namespace sluice::detail {
namespace {

struct input_name {
    std::string_view kind;
    std::string_view name;

    [[nodiscard]] std::string subject() const { return fmt::format("the {} '{}'", kind, name); }
};

/// A browser sends empty text for a control that was not filled in.
bool says_something(std::string_view text, const shape& type) {
    return !text.empty() || without_optional(type).kind == value_kind::text;
}

void parse_into(slot target, std::string_view text, input_name input) {
    const slot scalar = engage(target);
    if (!scalar.type->parse(scalar.value, text)) {
        refuse_unfit(input.subject(), *scalar.type);
    }
}

std::optional<std::string_view> first_value(const text_pairs& pairs, std::string_view name) {
    for (const auto& [key, text] : pairs) {
        if (key == name) {
            return text;
        }
    }
    return std::nullopt;
}

void read_list(const text_pairs& pairs, slot target, input_name input) {
    const shape& item = without_optional(*target.type).item();
    slot list;
    for (const auto& [key, text] : pairs) {
        // jQuery and axios put brackets after the name of an array.
        const std::string_view name{key.data(), key.size() - (key.ends_with("[]") ? 2 : 0)};
        if (name != input.name || !says_something(text, item)) {
            continue;
        }
        if (!list.value) {
            list = engage(target);
            list.type->reset(list.value);
        }
        parse_into(add_item(list), text, input);
    }
}

}  // namespace

void read_text(std::optional<std::string_view> text, slot target, std::string_view kind,
               std::string_view name) {
    const input_name input{kind, name};
    if (text && says_something(*text, *target.type)) {
        parse_into(target, *text, input);
    } else if (target.type->kind != value_kind::optional) {
        refuse_missing(input.subject(), *target.type);
    }
}

void read_pairs(const text_pairs& pairs, slot record, std::string_view kind) {
    for (const shape::member& member : record.type->members) {
        const slot target = member_slot(record.value, member);
        const input_name input{kind, member.name};
        if (without_optional(*target.type).kind == value_kind::list) {
            read_list(pairs, target, input);
        } else if (const auto text = first_value(pairs, member.name);
                   text && says_something(*text, *target.type)) {
            parse_into(target, *text, input);
        } else if (is_required(member, target)) {
            refuse_missing(input.subject(), *target.type);
        }
    }
}

}  // namespace sluice::detail
