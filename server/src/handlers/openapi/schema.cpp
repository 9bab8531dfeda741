#include "handlers/openapi/schema.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/core/demangle.hpp>

#include <sluice/server/boost_json.hpp>
#include <sluice/server/detail/text_input.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/typed/slots.hpp"
#include "handlers/typed/text_pattern.hpp"
#include "handlers/typed/validation.hpp"

namespace sluice::detail {
namespace {

using boost::json::array;
using boost::json::object;

/// `shop::page<shop::item>` is "shop.page_shop.item".
std::string schema_name(const std::type_info& type) {
    static constexpr alphanumeric_and name_letters{"._"};
    std::string spelled = boost::core::demangle(type.name());
    boost::erase_all(spelled, "(anonymous namespace)::");
    boost::replace_all(spelled, "::", ".");
    std::string name;
    bool skipped = false;
    for (const char letter : spelled) {
        if (name_letters.has(letter)) {
            name += skipped ? std::string{'_', letter} : std::string{letter};
        }
        skipped = !name_letters.has(letter);
    }
    return name;
}

object integer_schema(const shape& type) {
    if (type.is_signed && type.bytes >= 4) {
        return {{"type", "integer"}, {"format", type.bytes == 4 ? "int32" : "int64"}};
    }
    return {{"type", "integer"}, {"minimum", min_integer(type)}, {"maximum", max_integer(type)}};
}

object enum_schema(const type_rules& rules) {
    object schema{{"type", "string"}};
    array& names = schema["enum"].emplace_array();
    for (const enumerator_rules& each : rules.enumerators) {
        names.emplace_back(each.name);
    }
    if (!rules.description.empty()) {
        schema["description"] = rules.description;
    }
    return schema;
}

void add_size_bounds(object& schema, size_bounds bounds, const std::string& of_what) {
    if (bounds.min > 0) {
        schema["min" + of_what] = bounds.min;
    }
    if (bounds.max < SIZE_MAX) {
        schema["max" + of_what] = bounds.max;
    }
}

object with_leaf_rules(object schema, const shape& type, const value_rules& rules) {
    for (const auto& [name, bound] : {std::pair{"minimum", rules.min}, std::pair{"maximum", rules.max}}) {
        if (bound && std::isfinite(*bound)) {
            schema[name] = from_json<boost::json::value>(bound_text(bound, type));
        }
    }
    add_size_bounds(schema, rules.length, "Length");
    if (rules.pattern) {
        // In JSON Schema, a pattern may match any part of the text.
        const std::string& own = rules.pattern->expression;
        const bool is_anchored =
            own.starts_with('^') && own.ends_with('$') && own.find('|') == std::string::npos;
        schema["pattern"] = is_anchored ? own : "^(?:" + own + ")$";
    }
    return schema;
}

bool is_always_written(const member_rules& member, const type_rules& record) {
    const value_kind kind = member.type->kind;
    return kind != value_kind::omittable && (kind != value_kind::optional || !record.omits_empty);
}

/// Whether the type, or one within it, has a member that is required in only one direction.
bool differs_on_output(const shape& type, std::set<const shape*>& seen) {
    if (!seen.insert(&type).second) {
        return false;
    }
    const auto differs = [&](shape::getter inner) { return differs_on_output(inner(), seen); };
    if (type.kind == value_kind::record) {
        return std::ranges::any_of(type.rules().members, [&](const member_rules& each) {
            return each.is_required != is_always_written(each, type.rules()) ||
                   differs_on_output(*each.type, seen);
        });
    }
    return (type.item && differs(type.item)) || std::ranges::any_of(type.alternatives, differs);
}

/// Types for which this differs have no JSON in common, but for the empty list.
std::string json_kind_of(const shape& type) {
    switch (const shape& wire = wire_shape(type); wire.kind) {
        case value_kind::boolean:
            return "boolean";
        case value_kind::integer:
        case value_kind::number:
            return "number";
        case value_kind::text:
        case value_kind::enumeration:
            return "string";
        case value_kind::list:
            return "array of " + json_kind_of(wire.item());
        default:
            return "object";
    }
}

enum class direction : std::uint8_t { input, output };

/// Makes schemas, and adds those of the structs that they refer to to a route's description.
class schema_maker {
public:
    schema_maker(route_description& route, direction way) noexcept : route_{&route}, way_{way} {}

    object make(const shape& type, value_rules rules = {}) {
        switch (type.kind) {
            case value_kind::boolean:
                return {{"type", "boolean"}};
            case value_kind::integer:
                return with_leaf_rules(integer_schema(type), type, rules);
            case value_kind::number:
                return with_leaf_rules({{"type", "number"}}, type, rules);
            case value_kind::text:
                return with_leaf_rules({{"type", "string"}}, type, rules);
            case value_kind::enumeration:
                return enum_schema(type.rules());
            case value_kind::converted:
                return converted_schema(type);
            case value_kind::optional:
                return {{"anyOf", array{make(type.item(), std::move(rules)), object{{"type", "null"}}}}};
            case value_kind::omittable:
                return make(type.item(), std::move(rules));
            case value_kind::list:
            case value_kind::map:
                return container_schema(type, std::move(rules));
            case value_kind::record:
                return {{"$ref", reference_to(type)}};
            case value_kind::variant:
                return variant_schema(type);
            default:
                return {};
        }
    }

    /// `type` is the member's, perhaps without its optionals.
    object member_schema(const shape& type, const member_rules& member, const type_rules& record) {
        object schema = make(type, member.constraints.value_or(value_rules{}));
        if (!member.description.empty()) {
            schema["description"] = member.description;
        }
        if (member.example) {
            schema["examples"].emplace_array().push_back(from_json<boost::json::value>(member.example()));
        }
        if (way_ == direction::input && !member.is_required && record.sample) {
            add_default(schema, member_slot(record.sample, member));
        }
        return schema;
    }

private:
    static void add_default(object& schema, slot initial) {
        try {
            if (const std::string text = write_json(initial);
                text != "null" && text != "[]" && text != "{}") {
                schema["default"] = from_json<boost::json::value>(text);
            }
        } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it has no wire form to show
        }
    }

    object converted_schema(const shape& type) {
        object schema = make(type.item());
        if (!type.format.empty()) {
            schema["format"] = type.format;
        }
        if (!type.pattern.empty()) {
            schema["pattern"] = type.pattern;
        }
        return schema;
    }

    object container_schema(const shape& type, value_rules rules) {
        const size_bounds count = std::exchange(rules.items, {});
        if (type.kind == value_kind::list) {
            object schema{{"type", "array"}, {"items", make(type.item(), std::move(rules))}};
            add_size_bounds(schema, type.fixed_size ? size_bounds{*type.fixed_size, *type.fixed_size} : count,
                            "Items");
            if (type.is_set) {
                schema["uniqueItems"] = true;
            }
            return schema;
        }
        object schema{{"type", "object"}, {"additionalProperties", make(type.item(), std::move(rules))}};
        add_size_bounds(schema, count, "Properties");
        if (const value_kind key = wire_shape(type.key()).kind; key == value_kind::integer) {
            schema["propertyNames"] = object{{"pattern", "^-?[0-9]+$"}};
        } else if (key == value_kind::enumeration ||
                   (key == value_kind::text && !(type.key().format.empty() && type.key().pattern.empty()))) {
            schema["propertyNames"] = make(type.key());
        }
        return schema;
    }

    object variant_schema(const shape& type) {
        const std::string_view tag_name = tag_name_of(type);
        array choices;
        object mapping;
        std::set<std::string> kinds;
        bool may_overlap = false;
        bool has_list = false;
        for (const shape::getter each : type.alternatives) {
            object& choice = choices.emplace_back(make(each())).as_object();
            if (wire_shape(each()).kind == value_kind::list && std::exchange(has_list, true)) {
                choice.emplace("minItems", 1);  // An empty one is the first's.
            }
            if (each().kind == value_kind::record && !tag_name.empty()) {
                mapping[each().rules().tag_value] = reference_to(each());
            } else if (!kinds.insert(json_kind_of(each())).second) {
                may_overlap = true;
            }
        }
        object schema{{may_overlap ? "anyOf" : "oneOf", std::move(choices)}};
        if (mapping.size() == type.alternatives.size()) {
            schema["discriminator"] = object{{"propertyName", tag_name}, {"mapping", std::move(mapping)}};
        }
        return schema;
    }

    object record_schema(const type_rules& record) {
        object properties;
        array required;
        if (!record.tag_name.empty()) {
            properties[record.tag_name] = object{{"type", "string"}, {"const", record.tag_value}};
            required.emplace_back(record.tag_name);
        }
        for (const member_rules& member : record.members) {
            properties[member.name] = member_schema(*member.type, member, record);
            if (way_ == direction::input ? member.is_required : is_always_written(member, record)) {
                required.emplace_back(member.name);
            }
        }
        object schema{{"type", "object"}, {"properties", std::move(properties)}};
        if (!required.empty()) {
            schema["required"] = std::move(required);
        }
        if (record.refuses_unknown && way_ == direction::input) {
            schema["additionalProperties"] = false;
        }
        if (!record.description.empty()) {
            schema["description"] = record.description;
        }
        return schema;
    }

    std::string reference_to(const shape& record) {
        std::set<const shape*> seen;
        const bool is_apart = way_ == direction::output && differs_on_output(record, seen);
        const std::string name =
            schema_name(*record.rules().identity) + std::string{is_apart ? output_suffix : ""};
        // Register the name before building the schema, as a record may contain itself.
        if (const auto [entry, is_new] = route_->schemas.try_emplace(name); is_new) {
            schema_maker maker{*route_, is_apart ? direction::output : direction::input};
            entry->second = to_json(maker.record_schema(record.rules()));
        }
        return std::string{schema_prefix} + name;
    }

    route_description* route_;
    direction way_;
};

void add_parameter(route_description& route, route_description::parameter added) {
    route.parameters.push_back(std::move(added));
    route.answers[status::bad_request];
}

}  // namespace

std::string schema_of(const shape& type, route_description& route) {
    return to_json(schema_maker{route, direction::input}.make(type));
}

void describe_parameter(route_description& route, std::string_view place, std::string_view name,
                        const shape& type) {
    add_parameter(route, {std::string{name}, std::string{place}, !may_be_empty(type),
                          schema_of(present_shape(type), route)});
}

void describe_parameters(route_description& route, std::string_view place, const shape& record) {
    for (const member_rules& member : record.rules().members) {
        const object schema = schema_maker{route, direction::input}.member_schema(present_shape(*member.type),
                                                                                  member, record.rules());
        add_parameter(route, {member.name, std::string{place}, member.is_required, to_json(schema),
                              member.description});
    }
}

void describe_json_body(route_description& route, const shape& type) {
    route.bodies.push_back({std::string{media::json.text()}, schema_of(type, route)});
    route.body_is_optional = type.kind == value_kind::optional;
    route.answers[status::bad_request];
}

void describe_json_answer(route_description& route, status code, const shape& type) {
    route.answers[code].push_back(
        {std::string{media::json.text()}, to_json(schema_maker{route, direction::output}.make(type))});
}

void describe_answer(route_description& route, const char* media_type, const char* schema) {
    route.answers[status::ok].push_back({media_type, schema});
}

void describe_headers(route_description& route, void (*describe_result)(route_description&),
                      std::initializer_list<std::string_view> names) {
    route_description alone;
    describe_result(alone);
    if (alone.answers.empty()) {
        alone.answers[status::ok];
    }
    for (const auto& [code, bodies] : alone.answers) {
        if (code < status::bad_request) {
            route.answer_headers[code].insert(route.answer_headers[code].end(), names.begin(), names.end());
        }
    }
}

}  // namespace sluice::detail
