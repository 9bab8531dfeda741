#pragma once

#include <optional>
#include <string_view>

#include <sluice/server/detail/shape.hpp>
#include <sluice/server/request.hpp>

// Reads typed values from the plain text of paths, queries, headers and forms. Invalid text throws a
// `problem` with status 400. `kind` is what its message calls the value, such as "query value".

namespace sluice::detail {

/// Missing text is an error unless the target is optional. Empty text counts as missing, except for a string.
void read_text(std::optional<std::string_view> text, slot target, std::string_view kind,
               std::string_view name);
void read_pairs(const text_pairs& pairs, slot record, std::string_view kind);

void describe_parameter(route_description& route, std::string_view place, std::string_view name,
                        const shape& type);
/// Adds a parameter for each member.
void describe_parameters(route_description& route, std::string_view place, const shape& record);

template <class T>
inline constexpr bool fits_text = is_scalar(kind_of<T>);
template <class T>
inline constexpr bool fits_text<std::optional<T>> = is_scalar(kind_of<T>);

template <class T>
inline constexpr bool fits_texts = fits_text<T>;
template <class T>
inline constexpr bool fits_texts<std::vector<T>> = is_scalar(kind_of<T>);
template <class T>
inline constexpr bool fits_texts<std::optional<std::vector<T>>> = is_scalar(kind_of<T>);

template <class T, template <class...> class List, class... Members>
consteval bool all_fit_texts(List<Members...>) {
    return (fits_texts<member_type<T, Members>> && ...);
}

template <class T>
concept flat_record = kind_of<T> == value_kind::record && all_fit_texts<T>(members_of<T>{});

template <class T>
[[nodiscard]] T from_pairs(const text_pairs& pairs, std::string_view kind) {
    static_assert(
        flat_record<T>,
        "a query or a form is a struct described with BOOST_DESCRIBE_STRUCT, whose members are bool, "
        "numbers, std::string or described enums, or std::optional or std::vector of those");
    T record = T();
    if constexpr (flat_record<T>) {
        read_pairs(pairs, detail::slot_of(record), kind);
    }
    return record;
}

}  // namespace sluice::detail
