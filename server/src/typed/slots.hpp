#pragma once

#include <string>
#include <string_view>

#include <sluice/server/detail/shape.hpp>

// Helpers shared by JSON, text input and schemas.

namespace sluice::detail {

[[nodiscard]] inline slot member_slot(void* record, const shape::member& member) {
    return {member.locate(record), &member.type()};
}

/// Adds an item to an optional, a list or a map.
[[nodiscard]] inline slot add_item(slot container, std::string_view key = {}) {
    return {container.type->add(container.value, key), &container.type->item()};
}

[[nodiscard]] const shape& without_optional(const shape& type);
/// Emplaces a value in an optional, and returns the value's slot. Any other slot is returned unchanged.
[[nodiscard]] slot engage(slot target);

/// `initial` is the member's value before any input is read.
[[nodiscard]] bool is_required(const shape::member& member, slot initial);

/// Each throws a `problem` with status 400. `subject` is as in "the field 'size'".
[[noreturn]] void refuse_unfit(std::string_view subject, const shape& expected);
[[noreturn]] void refuse_missing(std::string_view subject, const shape& expected);

}  // namespace sluice::detail
