#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include <sluice/server/detail/fixed_name.hpp>
#include <sluice/server/http/request.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/server/routing/route_description.hpp>

namespace sluice {

/// Turns a handler's result of type `T` into a response. To support a new type, give it a member
/// `response to_response(const request&)`, or specialise this template. `to_response` is called on the thread
/// that ran the handler, while the handler's arguments are still alive. A static
/// `describe(route_description&)` is optional.
template <class T>
struct result {
    static response to_response(T&& value, const request& req)
        requires requires { value.to_response(req); }
    {
        return std::move(value).to_response(req);
    }

    /// For sluice's own types.
    static response to_final_response(T&& value, const request& req)
        requires std::same_as<typename T::final_form, T>
    {
        return value.to_final_response(req);
    }

    static void describe(route_description& route)
        requires requires { T::describe(route); }
    {
        T::describe(route);
    }
};

/// Text, a status, a problem or a response.
template <std::convertible_to<response> T>
struct result<T> {
    static constexpr bool ignores_request = true;

    template <class Value>
    static response to_response(Value&& value, const request&) {
        return std::forward<Value>(value);
    }

    static void describe(route_description& route)
        requires std::convertible_to<T, std::string_view>
    {
        detail::describe_answer(route, "text/plain", R"({"type":"string"})");
    }
};

namespace detail {
inline constexpr const char* streams_not_serializable =
    "it answers with a stream, a file or a WebSocket, which cannot travel from a worker process. Return the "
    "whole body";

template <class T>
concept known_result =
    requires(T value, const request& req) { result<T>::to_response(std::move(value), req); };

/// Whether sluice knows that the response depends on the result alone.
template <class T>
inline constexpr bool ignores_request = requires { requires result<T>::ignores_request; };
template <>
inline constexpr bool ignores_request<void> = true;

/// For a response that no code of the user's sees before it is sent on, so that its body may come later.
template <class T>
response final_response(std::type_identity_t<T>&& value, const request& req) {
    if constexpr (requires { result<T>::to_final_response(std::move(value), req); }) {
        return result<T>::to_final_response(std::move(value), req);
    } else {
        return result<T>::to_response(std::move(value), req);
    }
}

/// For an `argument` or a `result`.
template <class Kind>
void describe_if_able([[maybe_unused]] route_description& route) {
    if constexpr (requires { Kind::describe(route); }) {
        Kind::describe(route);
    }
}

/// Adds the fields to each status of success that `describe_result` gives.
void describe_headers(route_description& route, void (*describe_result)(route_description&),
                      std::initializer_list<std::string_view> names);

}  // namespace detail

/// An empty optional gives a 404.
template <detail::known_result T>
struct result<std::optional<T>> {
    static constexpr bool ignores_request = detail::ignores_request<T>;

    static response to_response(std::optional<T> value, const request& req) {
        return value ? result<T>::to_response(std::move(*value), req) : problem{status::not_found};
    }
    static response to_final_response(std::optional<T>&& value, const request& req) {
        return value ? detail::final_response<T>(std::move(*value), req) : problem{status::not_found};
    }

    static void describe(route_description& route) {
        detail::describe_if_able<result<T>>(route);
        route.answers[status::not_found];
    }
};

/// The response for whichever alternative the variant holds, as in `std::variant<item, problem>`.
template <detail::known_result... T>
struct result<std::variant<T...>> {
    static constexpr bool ignores_request = (detail::ignores_request<T> && ...);

    static response to_response(std::variant<T...> value, const request& req) {
        return std::visit(
            [&]<class Held>(Held& held) { return result<Held>::to_response(std::move(held), req); }, value);
    }
    static response to_final_response(std::variant<T...>&& value, const request& req) {
        return std::visit(
            [&]<class Held>(Held& held) { return detail::final_response<Held>(std::move(held), req); },
            value);
    }

    static void describe(route_description& route) { (detail::describe_if_able<result<T>>(route), ...); }
};

/// A result: wraps another result, and sets these header fields on its response, replacing any of the same
/// names. `Names` are the fields that the OpenAPI document lists. It owns the result and the fields.
template <detail::known_result T, detail::fixed_name... Names>
class with_headers {
public:
    with_headers(T value, text_pairs fields) : value_(std::move(value)), fields_{std::move(fields)} {}

    /// Moves from the wrapped result. Throws as `response::add_header` does.
    [[nodiscard]] response to_response(const request& req) {
        return add_fields(result<T>::to_response(std::move(value_), req));
    }

    static void describe(route_description& route) {
        detail::describe_if_able<result<T>>(route);
        if constexpr (sizeof...(Names) > 0) {
            detail::describe_headers(route, detail::describe_if_able<result<T>>, {Names.view()...});
        }
    }

private:
    friend result<with_headers>;
    using final_form = with_headers;

    [[nodiscard]] response to_final_response(const request& req) {
        return add_fields(detail::final_response<T>(std::move(value_), req));
    }

    [[nodiscard]] response add_fields(response answer) const {
        for (const auto& [name, value] : fields_) {
            answer.remove_header(name);
        }
        for (const auto& [name, value] : fields_) {
            answer.add_header(name, value);
        }
        return answer;
    }

    T value_;
    text_pairs fields_;
};

template <class T, detail::fixed_name... Names>
inline constexpr bool detail::ignores_request<with_headers<T, Names...>> = detail::ignores_request<T>;

}  // namespace sluice
