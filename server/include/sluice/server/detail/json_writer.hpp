#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include <boost/describe/enum_to_string.hpp>

#include <sluice/server/detail/value_kind.hpp>

// Each function appends JSON to `out`.

namespace sluice::detail {

/// A byte that is not UTF-8 becomes U+FFFD.
void write_json_string(std::string& out, std::string_view text);
void write_json_number(std::string& out, std::int64_t value);
void write_json_number(std::string& out, std::uint64_t value);
/// These two write `null` for NaN and infinity.
void write_json_number(std::string& out, float value);
void write_json_number(std::string& out, double value);
/// `value` is a `boost::json::value`.
void write_json_any(std::string& out, const void* value);

[[noreturn]] void report_unnamed(const std::type_info& enumeration, std::int64_t value);

template <class Enum>
std::string_view name_of(Enum value) {
    const char* const name = boost::describe::enum_to_string(value, nullptr);
    if (!name) {
        report_unnamed(typeid(Enum), static_cast<std::int64_t>(value));
    }
    return name;
}

/// Every item is followed by a comma, so the closing bracket replaces the last comma.
inline void close_json(std::string& out, char bracket) {
    if (out.back() == ',') {
        out.back() = bracket;
    } else {
        out += bracket;
    }
}

template <class T>
void write_json(std::string& out, const T& value);

template <class T>
void write_json_member(std::string& out, std::string_view name, const T& value) {
    write_json_string(out, name);
    out += ':';
    detail::write_json(out, value);
    out += ',';
}

/// The name of a struct's member needs no escaping.
template <class T>
void write_json_field(std::string& out, std::string_view name, const T& value) {
    ((out += '"') += name) += "\":";
    detail::write_json(out, value);
    out += ',';
}

template <class T>
void write_json(std::string& out, const T& value) {
    constexpr value_kind kind = kind_of<T>;
    static_assert(
        kind != value_kind::unknown,
        "this type has no JSON form: describe it with BOOST_DESCRIBE_STRUCT or BOOST_DESCRIBE_ENUM, "
        "or use bool, a number, std::string, std::optional, std::vector or a map from std::string");
    if constexpr (kind == value_kind::boolean) {
        out += value ? "true" : "false";
    } else if constexpr (kind == value_kind::integer) {
        write_json_number(out, std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{value});
    } else if constexpr (kind == value_kind::number) {
        write_json_number(out, value);
    } else if constexpr (kind == value_kind::text) {
        write_json_string(out, value);
    } else if constexpr (kind == value_kind::enumeration) {
        write_json_string(out, detail::name_of(value));
    } else if constexpr (kind == value_kind::optional) {
        value ? detail::write_json(out, *value) : void(out += "null");
    } else if constexpr (kind == value_kind::list) {
        out += '[';
        for (const typename T::value_type& item : value) {
            detail::write_json(out, item);
            out += ',';
        }
        close_json(out, ']');
    } else if constexpr (kind == value_kind::map) {
        out += '{';
        for (const auto& [key, item] : value) {
            detail::write_json_member(out, key, item);
        }
        close_json(out, '}');
    } else if constexpr (kind == value_kind::record) {
        out += '{';
        boost::mp11::mp_for_each<members_of<T>>(
            [&](auto member) { detail::write_json_field(out, member.name, value.*member.pointer); });
        close_json(out, '}');
    } else if constexpr (kind == value_kind::any) {
        write_json_any(out, &value);
    }
}

}  // namespace sluice::detail
