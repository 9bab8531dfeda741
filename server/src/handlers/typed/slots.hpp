#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <sluice/server/detail/shape.hpp>

// Helpers shared by JSON, text input and schemas.

namespace sluice::detail {

[[nodiscard]] inline slot member_slot(void* record, const member_rules& member) {
    return {member.locate(record), member.type};
}

[[nodiscard]] inline bool may_be_empty(const shape& type) noexcept {
    return type.kind == value_kind::optional || type.kind == value_kind::omittable;
}

/// The type without the optionals and omittables around it.
[[nodiscard]] const shape& present_shape(const shape& type);
/// The same for a value. Empty if one of those is.
[[nodiscard]] slot present_value(slot value);
/// The same, and through any converters.
[[nodiscard]] const shape& wire_shape(const shape& type);

/// Calls `visit` with the `std::vector` of a shape that `is_common_vector`.
template <class Visitor>
void visit_common_vector(slot list, Visitor visit) {
    const shape& item = list.type->item();
    const bool is_wide = item.bytes == 8;
    if (item.kind == value_kind::text) {
        visit(list.as<std::vector<std::string>>());
    } else if (item.kind == value_kind::number) {
        is_wide ? visit(list.as<std::vector<double>>()) : visit(list.as<std::vector<float>>());
    } else if (item.is_signed) {
        is_wide ? visit(list.as<std::vector<std::int64_t>>()) : visit(list.as<std::vector<std::int32_t>>());
    } else {
        is_wide ? visit(list.as<std::vector<std::uint64_t>>()) : visit(list.as<std::vector<std::uint32_t>>());
    }
}

template <class T>
T load_as(slot source) noexcept {
    T value{};
    std::memcpy(&value, source.value, sizeof value);
    return value;
}

/// For an integer or an enum. A negative value is in two's complement.
[[nodiscard]] inline std::uint64_t load_integer(slot source) noexcept {
    const bool is_signed = source.type->is_signed;
    switch (source.type->bytes) {
        case 1:
            return is_signed ? static_cast<std::uint64_t>(load_as<std::int8_t>(source))
                             : load_as<std::uint8_t>(source);
        case 2:
            return is_signed ? static_cast<std::uint64_t>(load_as<std::int16_t>(source))
                             : load_as<std::uint16_t>(source);
        case 4:
            return is_signed ? static_cast<std::uint64_t>(load_as<std::int32_t>(source))
                             : load_as<std::uint32_t>(source);
        default:
            return load_as<std::uint64_t>(source);
    }
}

inline void store_integer(slot target, std::uint64_t value) noexcept {
    const auto store = [&](auto narrow) { std::memcpy(target.value, &narrow, sizeof narrow); };
    switch (target.type->bytes) {
        case 1:
            return store(static_cast<std::uint8_t>(value));
        case 2:
            return store(static_cast<std::uint16_t>(value));
        case 4:
            return store(static_cast<std::uint32_t>(value));
        default:
            return store(value);
    }
}

[[nodiscard]] inline std::uint64_t max_integer(const shape& type) noexcept {
    return UINT64_MAX >> (64U - 8U * type.bytes + (type.is_signed ? 1U : 0U));
}

[[nodiscard]] inline std::int64_t min_integer(const shape& type) noexcept {
    return type.is_signed ? -static_cast<std::int64_t>(max_integer(type)) - 1 : 0;
}

/// Reads all of `text` as a scalar. False if it does not fit the type.
[[nodiscard]] bool parse_scalar(slot target, std::string_view text);

[[nodiscard]] inline std::string_view text_of(slot text) noexcept {
    return text.type->is_view ? text.as<std::string_view>() : text.as<std::string>();
}

/// Throws `std::invalid_argument` for a value that has no name.
[[nodiscard]] const std::string& enumerator_name(slot value);
/// A map's key as plain text.
[[nodiscard]] std::string key_text(slot key);

/// Describes the type, to follow "must be" in an error message.
[[nodiscard]] std::string expectation(const shape& type);

/// The name of the member that tells a variant's objects apart. Empty if it has only one, with no tag, or
/// none. Otherwise it throws `config_error` unless each has a tag of that name, with a value of its own.
[[nodiscard]] std::string_view tag_name_of(const shape& variant);

}  // namespace sluice::detail
