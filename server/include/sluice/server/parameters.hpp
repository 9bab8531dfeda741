#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include <sluice/server/detail/holder.hpp>
#include <sluice/server/detail/text_input.hpp>
#include <sluice/server/request.hpp>
#include <sluice/server/route_description.hpp>

// Arguments from the head of a request. Each owns its value and gives it by `*` and `->`, so it may outlive
// the request. Invalid input gives a 400 that names the parameter, and the handler is not called. They are
// made on the thread that runs the handler.

namespace sluice {

namespace detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct fixed_name {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): that is what a literal is.
    consteval fixed_name(const char (&text)[Size]) { std::copy_n(text, Size, letters.begin()); }
    [[nodiscard]] constexpr std::string_view view() const noexcept { return {letters.data(), Size - 1}; }

    std::array<char, Size> letters{};
};

}  // namespace detail

/// The value of `{Name}` in the route's pattern. If the pattern has none, adding the route throws
/// `config_error`.
template <detail::fixed_name Name, class T = std::string>
class path : public detail::holder<T> {
    static_assert(detail::is_scalar(detail::kind_of<T>),
                  "a path value is a bool, a number, a std::string or an enum described with "
                  "BOOST_DESCRIBE_ENUM");

public:
    using detail::holder<T>::holder;

    static path from_request(const request& req) {
        T value{};
        detail::read_text(req.param(Name.view()), detail::slot_of(value), "path value", Name.view());
        return path{std::move(value)};
    }

    static void describe(route_description& route) {
        detail::describe_parameter(route, "path", Name.view(), detail::shape_of<T>());
    }
};

/// The first header field of that name, in any letter case. It is required unless `T` is a `std::optional`.
template <detail::fixed_name Name, class T = std::string>
class header : public detail::holder<T> {
    static_assert(detail::fits_text<T>,
                  "a header is a bool, a number, a std::string, an enum described with BOOST_DESCRIBE_ENUM, "
                  "or a std::optional of one");

public:
    using detail::holder<T>::holder;

    static header from_request(const request& req) {
        T value{};
        detail::read_text(req.header(Name.view()), detail::slot_of(value), "header", Name.view());
        return header{std::move(value)};
    }

    static void describe(route_description& route) {
        detail::describe_parameter(route, "header", Name.view(), detail::shape_of<T>());
    }
};

/// The query, as a described struct with a member for each name. A repeated name fills a vector; any other
/// member takes the first value. Members may be left out as for `from_json`.
template <class T>
class query : public detail::holder<T> {
public:
    using detail::holder<T>::holder;

    static query from_request(const request& req) {
        return query{detail::from_pairs<T>(req.query(), "query value")};
    }

    static void describe([[maybe_unused]] route_description& route) {
        if constexpr (detail::flat_record<T>) {
            detail::describe_parameters(route, "query", detail::shape_of<T>());
        }
    }
};

}  // namespace sluice
