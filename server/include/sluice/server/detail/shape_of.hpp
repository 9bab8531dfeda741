#pragma once

#include <sluice/server/detail/initialiser.hpp>
#include <sluice/server/detail/shape.hpp>
#include <sluice/server/routing/route_description.hpp>
#include <sluice/server/typed/schema.hpp>

// Makes the `shape` of a type.

namespace sluice::detail {

template <class T>
const shape& shape_of();

template <class T>
slot any_slot(const T& value) noexcept {
    return {const_cast<T*>(std::addressof(value)), &shape_of<T>()};
}

template <class T>
concept fillable = requires(T value) { value = T(); };

/// Calls the `describe_schema` of `Part`, which is `Whole` or a base of it, after those of its own bases.
template <class Whole, class Part>
void apply_schema(type_rules& rules) {
    if constexpr (boost::describe::has_describe_bases<Part>::value) {
        boost::mp11::mp_for_each<boost::describe::describe_bases<Part, boost::describe::mod_public>>(
            [&](auto base) { apply_schema<Whole, typename decltype(base)::type>(rules); });
    }
    if constexpr (requires(schema<Part>& described) { describe_schema(described); }) {
        schema<Part> described{
            rules, [](const void* whole) -> const Part* { return static_cast<const Whole*>(whole); }};
        describe_schema(described);
    } else if (written_rules<Part>::exist) {
        report_unseen_schema(typeid(Part));
    }
}

template <class T, class Member>
void* locate_member(void* record) {
    return const_cast<member_type<T, Member>*>(std::addressof(static_cast<T*>(record)->*Member::pointer));
}

template <class T, template <class...> class List, class... Members>
type_rules draft_record_rules(List<Members...>) {
    static_assert(sizeof...(Members) <= type_rules::max_members, "a struct can have at most 256 members");
    type_rules rules{&typeid(T)};
    (rules.members.push_back({Members::name, &shape_of<member_type<T, Members>>(), locate_member<T, Members>,
                              has_initialiser<T, Members::pointer>}),
     ...);
    apply_schema<T, T>(rules);
    if constexpr (requires { T(); }) {
        static T* const sample = ::new T();
        rules.sample = sample;
    }
    return rules;
}

template <class T, template <class...> class List, class... Enumerators>
type_rules draft_enum_rules(List<Enumerators...>) {
    type_rules rules{&typeid(T)};
    (rules.enumerators.push_back({Enumerators::name, static_cast<std::uint64_t>(Enumerators::value)}), ...);
    if constexpr (requires(schema<T>& described) { describe_schema(described); }) {
        schema<T> described{rules};
        describe_schema(described);
    } else if (written_rules<T>::exist) {
        report_unseen_schema(typeid(T));
    }
    return rules;
}

template <class T>
const type_rules& rules_of() {
    if constexpr (std::is_enum_v<T>) {
        static const type_rules* const made =
            finish_rules(draft_enum_rules<T>(boost::describe::describe_enumerators<T>{}));
        return *made;
    } else {
        static const type_rules* const made = finish_rules(draft_record_rules<T>(members_of<T>{}));
        return *made;
    }
}

template <class T>
bool add_item(void* erased, [[maybe_unused]] std::size_t index, item_visitor fill) {
    using item = item_type<T>;
    T& container = *static_cast<T*>(erased);
    if constexpr (kind_of<T> == value_kind::converted) {
        item wire = item();
        fill(any_slot(wire));
        std::optional<T> converted = converter<T>::from_wire(std::move(wire));
        if (converted) {
            container = std::move(*converted);
        }
        return converted.has_value();
    } else if constexpr (kind_of<T> == value_kind::map) {
        key_type<T> key = key_type<T>();
        item added = item();
        fill(any_slot(added), any_slot(key));
        container[std::move(key)] = std::move(added);
    } else if constexpr (set_like<T> || std::same_as<T, std::vector<bool>>) {
        item added = item();
        fill(any_slot(added));
        container.insert(container.end(), std::move(added));
    } else if constexpr (requires { sizeof(std::tuple_size<T>); }) {
        fill(any_slot(container[index]));
    } else if constexpr (kind_of<T> == value_kind::list) {
        if (index == 0 && sizeof(item) <= sizeof(std::string)) {
            container.reserve(4);  // Most lists of small items are short.
        }
        fill(any_slot(container.emplace_back(item())));
    } else if constexpr (requires { container.release(); }) {
        container = std::make_unique<item>();
        fill(any_slot(*container));
    } else {
        container = T{item()};
        fill(any_slot(*container));
    }
    return true;
}

template <class T>
void visit_items(const void* erased, item_visitor visit) {
    const T& container = *static_cast<const T*>(erased);
    if constexpr (kind_of<T> == value_kind::converted) {
        visit(any_slot(converter<T>::to_wire(container)));
    } else if constexpr (kind_of<T> == value_kind::map) {
        using key_view =
            std::conditional_t<std::same_as<key_type<T>, std::string>, std::string_view, key_type<T>>;
        for (const auto& [key, item] : container) {
            visit(any_slot(item), any_slot<key_view>(key));
        }
    } else if constexpr (kind_of<T> == value_kind::list) {
        for (const item_type<T>& item : container) {
            visit(any_slot(item));
        }
    } else if (container) {
        visit(any_slot(*container));
    }
}

template <class... Alternatives>
struct variant_parts {
    static_assert(((kind_of<Alternatives> < value_kind::variant &&
                    std::same_as<present_type<Alternatives>, Alternatives>) &&
                   ...),
                  "in JSON, each alternative of a std::variant is a scalar, a container or a described "
                  "struct. For null, put the variant in a std::optional");

    static constexpr std::array<shape::getter, sizeof...(Alternatives)> shapes{shape_of<Alternatives>...};

    static bool add(void* erased, std::size_t index, item_visitor fill) {
        std::size_t place = 0;
        auto& held = *static_cast<std::variant<Alternatives...>*>(erased);
        return ((place++ == index && (fill(any_slot(held.template emplace<Alternatives>())), true)) || ...);
    }

    static void for_each(const void* erased, item_visitor visit) {
        const auto* const held = static_cast<const std::variant<Alternatives...>*>(erased);
        ((held && std::holds_alternative<Alternatives>(*held) ? visit(any_slot(std::get<Alternatives>(*held)))
                                                              : void()),
         ...);
    }
};

template <class... Alternatives>
constexpr void add_variant_parts(shape& made, std::type_identity<std::variant<Alternatives...>>) {
    made.alternatives = variant_parts<Alternatives...>::shapes;
    made.for_each = variant_parts<Alternatives...>::for_each;
    if constexpr ((fillable<Alternatives> && ...)) {
        made.add = variant_parts<Alternatives...>::add;
    }
}

template <class T>
concept converts_from_wire = requires(wire_type<T> wire) { converter<T>::from_wire(std::move(wire)); };

template <class T>
constexpr void add_container_parts(shape& made) {
    made.item = shape_of<item_type<T>>;
    made.for_each = visit_items<T>;
    if constexpr (fillable<T> && fillable<item_type<T>> &&
                  (kind_of<T> != value_kind::converted || converts_from_wire<T>)) {
        made.add = add_item<T>;
    }
    if constexpr (kind_of<T> == value_kind::map) {
        static_assert(
            has_text_form<key_type<T>>(),
            "in JSON, a map's key is a string, a number, a described enum, or a type whose converter "
            "gives one of those");
        made.key = shape_of<key_type<T>>;
        made.may_view = made.may_view || !std::same_as<key_type<T>, typename T::key_type>;
    } else if constexpr (kind_of<T> == value_kind::list && requires { sizeof(std::tuple_size<T>); }) {
        made.fixed_size = std::optional<std::size_t>{std::tuple_size_v<T>};
    }
    made.is_set = set_like<T>;
    made.is_unordered = requires { typename T::local_iterator; };
    made.is_common_vector = common_items::has_vector<T>;
    if constexpr (requires { converter<T>::format; }) {
        made.format = converter<T>::format;
    }
    if constexpr (requires { converter<T>::pattern; }) {
        made.pattern = converter<T>::pattern;
    }
    if constexpr (requires { converter<T>::expected; }) {
        made.expected = converter<T>::expected;
    }
}

/// The compiler names `T` where it says which condition has failed.
template <class T>
constexpr void require_json_form() {
    if constexpr (std::is_enum_v<T>) {
        static_assert(has_json_form<T>,
                      "this type has no JSON form: list the enum's values with "
                      "BOOST_DESCRIBE_ENUM, or specialise sluice::converter for it");
    } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
        static_assert(has_json_form<T>,
                      "this type has no JSON form: list the struct's members with "
                      "BOOST_DESCRIBE_STRUCT, or specialise sluice::converter for it");
    } else {
        static_assert(has_json_form<T>,
                      "this type has no JSON form: specialise sluice::converter for it, or "
                      "use a type from the table in docs/types.md");
    }
}

/// Its memory may come from an arena that is for one thread only.
template <class T>
concept has_own_allocator = requires { typename T::allocator_type; } &&
                            !std::same_as<typename T::allocator_type, std::allocator<typename T::value_type>>;

template <class T>
constexpr shape make_shape() {
    require_json_form<T>();
    constexpr value_kind kind = kind_of<T>;
    shape made{.kind = kind, .is_view = std::same_as<T, std::string_view>};
    constexpr bool has_users_converter =
        kind == value_kind::converted && !requires { converter<T>::is_built_in; };
    made.has_user_code = has_users_converter || has_own_allocator<T> ||
                         (kind == value_kind::record && !std::is_aggregate_v<T>);
    made.may_view = has_users_converter || has_own_allocator<T> || made.is_view;
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
        made.bytes = sizeof(T);
        made.is_signed =
            std::is_signed_v<typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>,
                                                         std::type_identity<T>>::type>;
    }
    if constexpr (fillable<T>) {
        made.reset = [](void* value) { *static_cast<T*>(value) = T(); };
        if constexpr (kind <= value_kind::converted && std::equality_comparable<T>) {
            made.is_zero = [](const void* value) { return *static_cast<const T*>(value) == T(); };
        }
    }
    if constexpr (kind == value_kind::record || kind == value_kind::enumeration) {
        made.rules = rules_of<T>;
    } else if constexpr (kind == value_kind::variant) {
        add_variant_parts(made, std::type_identity<T>{});
    } else if constexpr (has_items<T>) {
        add_container_parts<T>(made);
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
constexpr void require_readable() {
    static_assert(!std::same_as<T, std::string_view>,
                  "a std::string_view can be written but not read, as it owns no text: use std::string");
    static_assert(fillable<T> || !has_json_form<T>,
                  "a type that is read needs a default constructor, and must be assignable");
    if constexpr (kind_of<T> == value_kind::converted) {
        static_assert(converts_from_wire<T>, "to read this type, give its sluice::converter a from_wire");
    }
    if constexpr (has_items<T>) {
        require_readable<item_type<T>, Outer...>();
    } else if constexpr (kind_of<T> == value_kind::variant) {
        []<class... Each>(std::type_identity<std::variant<Each...>>) {
            (require_readable<Each, Outer...>(), ...);
        }(std::type_identity<T>{});
    } else if constexpr (kind_of<T> == value_kind::record && !one_of<T, Outer...>) {
        []<template <class...> class List, class... Members>(List<Members...>) {
            (require_readable<member_type<T, Members>, T, Outer...>(), ...);
        }(members_of<T>{});
    }
}

/// For a value that is to be read.
template <class T>
slot slot_of(T& value) {
    require_readable<T>();
    return any_slot(value);
}

/// The JSON Schema of a type that is read, as text. The records that it refers to are added to
/// `route.schemas`.
[[nodiscard]] std::string schema_of(const shape& type, route_description& route);

}  // namespace sluice::detail
