#include <algorithm>
#include <set>

#include <boost/core/demangle.hpp>
#include <fmt/format.h>

#include <sluice/server/detail/json_writer.hpp>
#include <sluice/settings/options.hpp>

#include "handlers/typed/slots.hpp"

namespace sluice::detail {
namespace {

[[noreturn]] void report_schema_mistake(const type_rules& type, std::string_view mistake) {
    throw config_error{
        fmt::format("the schema of {} is wrong: {}", boost::core::demangle(type.identity->name()), mistake)};
}

std::string to_camel_case(std::string_view identifier) {
    std::string name;
    bool begins_word = false;
    for (const char letter : identifier) {
        if (letter != '_' || name.empty()) {
            name += begins_word && letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A')
                                                                  : letter;
        }
        begins_word = letter == '_' && name.back() != '_';
    }
    return name;
}

/// For a struct that has not called `schema::require`. `initial` is the member's value before any input.
bool seems_required(const member_rules& member, slot initial) {
    const shape& type = *initial.type;
    if (type.kind <= value_kind::converted) {
        return type.kind != value_kind::boolean && (!type.is_zero || type.is_zero(initial.value)) &&
               !member.has_initialiser();
    }
    if (type.kind == value_kind::record) {
        return std::ranges::any_of(type.rules().members, [&](const member_rules& each) {
            return each.declared_required ? *each.declared_required
                                          : seems_required(each, member_slot(initial.value, each));
        });
    }
    return type.kind == value_kind::variant || type.fixed_size;
}

void check_bounds(const type_rules& record, const member_rules& member) {
    const value_rules& rules = *member.constraints;
    if ((rules.min && rules.max && *rules.min > *rules.max) || rules.length.min > rules.length.max ||
        rules.items.min > rules.items.max) {
        report_schema_mistake(record, fmt::format("'{}' has a minimum above its maximum", member.identifier));
    }
}

}  // namespace

const type_rules* finish_rules(type_rules&& draft) {
    std::set<std::string_view> names;
    const auto claim = [&](const std::string& name) {
        if (!names.insert(name).second) {
            report_schema_mistake(draft, fmt::format("it uses the name '{}' twice", name));
        }
    };
    if (!draft.tag_name.empty()) {
        claim(draft.tag_name);
    }
    for (const enumerator_rules& each : draft.enumerators) {
        claim(each.name);
    }
    for (member_rules& each : draft.members) {
        if (each.name.empty()) {
            each.name = draft.is_camel_case ? to_camel_case(each.identifier) : each.identifier;
        }
        claim(each.name);
        each.json_key = json_string(each.name) + ':';
        each.is_required = each.declared_required
                               ? *each.declared_required
                               : draft.sample && seems_required(each, member_slot(draft.sample, each));
        const value_kind kind = each.type->kind;
        each.may_have_unseen_default =
            each.is_required && !each.declared_required && (kind == value_kind::text || !is_scalar(kind));
        if (each.constraints) {
            check_bounds(draft, each);
        }
    }
    return new type_rules{std::move(draft)};
}

void report_unseen_schema(const std::type_info& type) {
    throw config_error{fmt::format(
        "the describe_schema of {} cannot be found, so its rules would be ignored. Put it in the type's own "
        "namespace, right after the type's BOOST_DESCRIBE line",
        boost::core::demangle(type.name()))};
}

member_rules& member_named(type_rules& record, std::string_view identifier) {
    const auto found = std::ranges::find(record.members, identifier, &member_rules::identifier);
    if (found == record.members.end()) {
        report_schema_mistake(record, "it has a rule for a member that BOOST_DESCRIBE_STRUCT does not list");
    }
    return *found;
}

enumerator_rules& enumerator_of(type_rules& enumeration, std::uint64_t value) {
    const auto found = std::ranges::find(enumeration.enumerators, value, &enumerator_rules::value);
    if (found == enumeration.enumerators.end()) {
        report_schema_mistake(enumeration, "it names a value that BOOST_DESCRIBE_ENUM does not list");
    }
    return *found;
}

std::string_view tag_name_of(const shape& variant) {
    std::optional<std::string_view> name;
    for (std::size_t index = 0; index < variant.alternatives.size(); ++index) {
        const shape& type = variant.alternatives[index]();
        if (const value_kind wire = wire_shape(type).kind;
            wire != value_kind::record && wire != value_kind::map) {
            continue;
        }
        const std::string_view own =
            type.kind == value_kind::record ? type.rules().tag_name : std::string_view{};
        const auto has_same_value = [&](shape::getter other) {
            return other().kind == value_kind::record && other().rules().tag_value == type.rules().tag_value;
        };
        if (name && (own.empty() || own != *name ||
                     std::ranges::any_of(variant.alternatives.first(index), has_same_value))) {
            constexpr const char* mistake =
                "a variant has several objects, so each needs a tag(name, value) in its describe_schema, "
                "with the same name and another value";
            type.kind == value_kind::record ? report_schema_mistake(type.rules(), mistake)
                                            : throw config_error{mistake};
        }
        name = own;
    }
    return name.value_or("");
}

}  // namespace sluice::detail
