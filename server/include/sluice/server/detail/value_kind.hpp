#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>

#include <sluice/settings/detail/option_value.hpp>

namespace sluice::detail {

/// What a C++ type stands for in JSON. The scalars come first.
enum class value_kind : std::uint8_t {
    boolean,
    integer,
    number,
    text,
    enumeration,
    optional,
    list,
    map,
    record,
    any,
    unknown,
};

constexpr bool is_scalar(value_kind kind) noexcept {
    return kind <= value_kind::enumeration;
}

template <class T>
consteval value_kind classify() {
    if constexpr (std::same_as<T, bool>) {
        return value_kind::boolean;
    } else if constexpr (one_of<T, signed char, short, int, long, long long, unsigned char, unsigned short,
                                unsigned, unsigned long, unsigned long long>) {
        return value_kind::integer;
    } else if constexpr (one_of<T, float, double>) {
        return value_kind::number;
    } else if constexpr (one_of<T, std::string, std::string_view>) {
        return value_kind::text;
    } else if constexpr (boost::describe::has_describe_enumerators<T>::value) {
        return value_kind::enumeration;
    } else if constexpr (boost::describe::has_describe_members<T>::value) {
        return value_kind::record;
    } else if constexpr (requires(T map, const std::string& key) {
                             requires std::same_as<typename T::key_type, std::string>;
                             map[key];
                         }) {
        return value_kind::map;
    } else {
        return value_kind::unknown;
    }
}

template <class T>
inline constexpr value_kind kind_of = classify<T>();
template <class T>
inline constexpr value_kind kind_of<std::optional<T>> = value_kind::optional;
template <class T, class Allocator>
inline constexpr value_kind kind_of<std::vector<T, Allocator>> = value_kind::list;

/// The descriptors of a record's members, with those of its bases first.
template <class Record>
using members_of =
    boost::describe::describe_members<Record, boost::describe::mod_public | boost::describe::mod_inherited>;

template <class Record, class Member>
using member_type = std::remove_reference_t<decltype(std::declval<Record&>().*Member::pointer)>;

}  // namespace sluice::detail
