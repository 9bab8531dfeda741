#include "typed/slots.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/problem.hpp>

namespace sluice::detail {
namespace {

/// Describes the type, to follow "must be" in an error message.
std::string expectation(const shape& type) {
    switch (type.kind) {
        case value_kind::boolean:
            return "true or false";
        case value_kind::integer:
            return fmt::format("an integer from {} to {}", type.least, type.most);
        case value_kind::number:
            return "a finite number";
        case value_kind::text:
            return "a string";
        case value_kind::enumeration:
            return fmt::format("one of '{}'", fmt::join(type.enumerators, "', '"));
        case value_kind::optional:
            return expectation(type.item());
        case value_kind::list:
            return "an array";
        default:
            return "an object";
    }
}

}  // namespace

const shape& last_bit_shape() {
    static constexpr shape bit{.kind = value_kind::boolean, .parse = [](void* list, std::string_view text) {
                                   const std::optional<bool> parsed = bool_from_text(text);
                                   static_cast<std::vector<bool>*>(list)->back() = parsed.value_or(false);
                                   return parsed.has_value();
                               }};
    return bit;
}

const shape& without_optional(const shape& type) {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): shapes are static
    return type.kind == value_kind::optional ? without_optional(type.item()) : type;
}

slot engage(slot target) {
    return target.type->kind == value_kind::optional ? engage(add_item(target)) : target;
}

bool is_required(const shape::member& member, slot initial) {
    const shape& type = *initial.type;
    if (is_scalar(type.kind)) {
        return type.kind != value_kind::boolean && type.is_zero(initial.value) && !member.has_initialiser();
    }
    return std::ranges::any_of(type.members, [&](const shape::member& each) {
        return is_required(each, member_slot(initial.value, each));
    });
}

void refuse_unfit(std::string_view subject, const shape& expected) {
    throw problem{status::bad_request, fmt::format("{} must be {}", subject, expectation(expected))};
}

void refuse_missing(std::string_view subject, const shape& expected) {
    throw problem{status::bad_request,
                  fmt::format("{} is missing; it must be {}", subject, expectation(expected))};
}

}  // namespace sluice::detail
