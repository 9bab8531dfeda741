#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/server/detail/initialiser.hpp>
#include <sluice/server/detail/json_writer.hpp>
#include <sluice/server/detail/value_kind.hpp>
#include <sluice/server/route_description.hpp>

namespace sluice::detail {

/// A run-time description of a type, so that the code that reads values and writes schemas is compiled once,
/// in the library. Shapes refer to each other through functions, which lets a type contain itself.
struct shape {
    struct member {
        std::string_view name;
        const shape& (*type)();
        void* (*locate)(void* record);
        /// Whether the member is known to have a default member initialiser, even one of zero.
        bool (*has_initialiser)();
    };

    value_kind kind;
    void (*reset)(void* value) = nullptr;
    void (*write)(std::string& out, const void* value) = nullptr;

    // For scalars.
    bool (*parse)(void* value, std::string_view text) = nullptr;
    bool (*is_zero)(const void* value) = nullptr;
    std::int64_t least = 0;
    std::uint64_t most = 0;
    std::span<const std::string_view> enumerators{};

    // For optionals, lists and maps. `add` appends an item and returns its address; only a map uses the key.
    const shape& (*item)() = nullptr;
    void* (*add)(void* container, std::string_view key) = nullptr;

    // For records. `sample` returns a value-initialised instance, which must not be changed.
    std::span<const member> members{};
    const std::type_info* identity = nullptr;
    void* (*sample)() = nullptr;
};

/// A type-erased pointer to a value.
struct slot {
    void* value = nullptr;
    const shape* type = nullptr;
};

template <class T>
const shape& shape_of();

/// The items of a `std::vector<bool>` have no address, so this shape takes the vector and sets its last item.
const shape& last_bit_shape();

template <class T, class Descriptors = boost::describe::describe_enumerators<T>>
struct enumerator_table;

template <class T, template <class...> class List, class... Enumerators>
struct enumerator_table<T, List<Enumerators...>> {
    static constexpr std::array<std::string_view, sizeof...(Enumerators)> names{Enumerators::name...};

    static bool parse(void* value, std::string_view text) {
        return ((text == Enumerators::name && (*static_cast<T*>(value) = Enumerators::value, true)) || ...);
    }
};

template <class T, class Descriptors = members_of<T>>
struct member_table;

template <class T, template <class...> class List, class... Members>
struct member_table<T, List<Members...>> {
    template <class Member>
    static void* locate(void* record) {
        return &(static_cast<T*>(record)->*Member::pointer);
    }

    static constexpr std::array<shape::member, sizeof...(Members)> members{
        shape::member{Members::name, shape_of<member_type<T, Members>>, locate<Members>,
                      has_initialiser<T, Members::pointer>}...};
};

template <class T>
constexpr void add_scalar_parts(shape& made) {
    made.is_zero = [](const void* value) { return *static_cast<const T*>(value) == T{}; };
    if constexpr (kind_of<T> == value_kind::enumeration) {
        made.parse = enumerator_table<T>::parse;
        made.enumerators = enumerator_table<T>::names;
    } else if constexpr (text_convertible<T>) {
        made.parse = [](void* value, std::string_view text) {
            std::optional<T> parsed = from_text<T>(std::string{text});
            if (parsed) {
                *static_cast<T*>(value) = std::move(*parsed);
            }
            return parsed.has_value();
        };
    }
    if constexpr (kind_of<T> == value_kind::integer) {
        made.least = std::int64_t{std::numeric_limits<T>::min()};
        made.most = std::numeric_limits<T>::max();
    }
}

template <class T>
constexpr shape make_shape() {
    shape made{.kind = kind_of<T>};
    made.write = [](std::string& out, const void* value) {
        detail::write_json(out, *static_cast<const T*>(value));
    };
    if constexpr (kind_of<T> != value_kind::unknown) {
        made.reset = [](void* value) { *static_cast<T*>(value) = T(); };
    }

    if constexpr (is_scalar(kind_of<T>)) {
        add_scalar_parts<T>(made);
    } else if constexpr (kind_of<T> == value_kind::optional) {
        made.item = shape_of<typename T::value_type>;
        made.add = [](void* value, std::string_view) -> void* { return &static_cast<T*>(value)->emplace(); };
    } else if constexpr (std::same_as<T, std::vector<bool>>) {
        made.item = last_bit_shape;
        made.add = [](void* list, std::string_view) {
            static_cast<T*>(list)->push_back(false);
            return list;
        };
    } else if constexpr (kind_of<T> == value_kind::list) {
        made.item = shape_of<typename T::value_type>;
        made.add = [](void* list, std::string_view) -> void* {
            return &static_cast<T*>(list)->emplace_back(typename T::value_type());
        };
    } else if constexpr (kind_of<T> == value_kind::map) {
        made.item = shape_of<typename T::mapped_type>;
        made.add = [](void* map, std::string_view key) -> void* {
            return &(*static_cast<T*>(map))[std::string{key}];
        };
    } else if constexpr (kind_of<T> == value_kind::record) {
        made.members = member_table<T>::members;
        made.identity = &typeid(T);
        made.sample = []() -> void* {
            static T sample = T();
            return &sample;
        };
    }
    return made;
}

template <class T>
const shape& shape_of() {
    static constexpr shape made = make_shape<T>();
    return made;
}

/// `Outer` are the records that enclose `T`. The search stops at them, as a type may contain itself.
template <class T, class... Outer>
constexpr bool holds_view() {
    if constexpr (kind_of<T> == value_kind::optional || kind_of<T> == value_kind::list) {
        return holds_view<typename T::value_type, Outer...>();
    } else if constexpr (kind_of<T> == value_kind::map) {
        return holds_view<typename T::mapped_type, Outer...>();
    } else if constexpr (kind_of<T> == value_kind::record && !one_of<T, Outer...>) {
        return []<template <class...> class List, class... Members>(List<Members...>) {
            return (holds_view<member_type<T, Members>, T, Outer...>() || ...);
        }(members_of<T>{});
    } else {
        return std::same_as<T, std::string_view>;
    }
}

template <class T>
slot slot_of(T& value) {
    static_assert(!holds_view<T>(),
                  "a std::string_view can be written but not read, as it owns no text: use std::string");
    return {&value, &shape_of<T>()};
}

/// A JSON Schema, as text. The records that it refers to are added to `route.schemas`.
[[nodiscard]] std::string schema_of(const shape& type, route_description& route);

template <class T>
[[nodiscard]] std::string schema_of(route_description& route) {
    return schema_of(shape_of<T>(), route);
}

}  // namespace sluice::detail
