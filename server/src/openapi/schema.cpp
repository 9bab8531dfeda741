#include "openapi/schema.hpp"

#include <limits>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/core/demangle.hpp>

#include <sluice/server/boost_json.hpp>
#include <sluice/server/detail/text_input.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "typed/slots.hpp"

namespace sluice::detail {
namespace {

using boost::json::array;
using boost::json::object;

object schema_for(const shape& type, route_description& route);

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
    if (type.least == std::numeric_limits<std::int32_t>::min()) {
        return {{"type", "integer"}, {"format", "int32"}};
    }
    if (type.least == std::numeric_limits<std::int64_t>::min()) {
        return {{"type", "integer"}, {"format", "int64"}};
    }
    return {{"type", "integer"}, {"minimum", type.least}, {"maximum", type.most}};
}

/// Adds the member's default value to the schema, unless the member is required or the default is null.
object with_default(object schema, const shape::member& member, slot initial) {
    if (!is_required(member, initial)) {
        std::string text;
        initial.type->write(text, initial.value);
        if (text != "null") {
            schema["default"] = from_json<boost::json::value>(text);
        }
    }
    return schema;
}

object record_schema(const shape& record, route_description& route) {
    object properties;
    array required;
    for (const shape::member& member : record.members) {
        const slot initial = member_slot(record.sample(), member);
        properties[member.name] = with_default(schema_for(*initial.type, route), member, initial);
        if (is_required(member, initial)) {
            required.emplace_back(member.name);
        }
    }
    object schema{{"type", "object"}, {"properties", std::move(properties)}};
    if (!required.empty()) {
        schema["required"] = std::move(required);
    }
    return schema;
}

object reference_to(const shape& record, route_description& route) {
    const std::string name = schema_name(*record.identity);
    // Register the name before building the schema, as a record may contain itself.
    if (const auto [entry, is_new] = route.schemas.try_emplace(name); is_new) {
        entry->second = to_json(record_schema(record, route));
    }
    return {{"$ref", std::string{schema_prefix} + name}};
}

object schema_for(const shape& type, route_description& route) {
    switch (type.kind) {
        case value_kind::boolean:
            return {{"type", "boolean"}};
        case value_kind::integer:
            return integer_schema(type);
        case value_kind::number:
            return {{"type", "number"}};
        case value_kind::text:
            return {{"type", "string"}};
        case value_kind::enumeration:
            return {{"type", "string"}, {"enum", array(type.enumerators.begin(), type.enumerators.end())}};
        case value_kind::optional:
            return {{"anyOf", array{schema_for(type.item(), route), object{{"type", "null"}}}}};
        case value_kind::list:
            return {{"type", "array"}, {"items", schema_for(type.item(), route)}};
        case value_kind::map:
            return {{"type", "object"}, {"additionalProperties", schema_for(type.item(), route)}};
        case value_kind::record:
            return reference_to(type, route);
        default:
            return {};
    }
}

void add_parameter(route_description& route, std::string_view place, std::string_view name, bool required,
                   const object& schema) {
    route.parameters.push_back({std::string{name}, std::string{place}, required, to_json(schema)});
    route.answers[status::bad_request];
}

route_description::content json_content(const shape& type, route_description& route) {
    return {std::string{media::json.text()}, schema_of(type, route)};
}

}  // namespace

std::string schema_of(const shape& type, route_description& route) {
    return to_json(schema_for(type, route));
}

void describe_parameter(route_description& route, std::string_view place, std::string_view name,
                        const shape& type) {
    add_parameter(route, place, name, type.kind != value_kind::optional,
                  schema_for(without_optional(type), route));
}

void describe_parameters(route_description& route, std::string_view place, const shape& record) {
    for (const shape::member& member : record.members) {
        const slot initial = member_slot(record.sample(), member);
        add_parameter(route, place, member.name, is_required(member, initial),
                      with_default(schema_for(without_optional(*initial.type), route), member, initial));
    }
}

void describe_json_body(route_description& route, const shape& type) {
    route.bodies.push_back(json_content(type, route));
    route.answers[status::bad_request];
}

void describe_json_answer(route_description& route, status code, const shape& type) {
    route.answers[code].push_back(json_content(type, route));
}

}  // namespace sluice::detail
