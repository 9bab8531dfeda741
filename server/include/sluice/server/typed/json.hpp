#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/server/detail/holder.hpp>
#include <sluice/server/detail/json_writer.hpp>
#include <sluice/server/detail/read_ahead.hpp>
#include <sluice/server/detail/shape_of.hpp>
#include <sluice/server/typed/result.hpp>

// JSON for the types that docs/types.md lists, and for any type that has a `converter`. All of it is safe
// from any thread.

namespace sluice {

namespace detail {

void read_json(std::string_view text, slot target);
void read_json_body(const request& req, slot target);
void describe_json_body(route_description& route, const shape& type);
void describe_json_answer(route_description& route, status code, const shape& type);

/// For a handler's result. If that is large, `keep` may move it to the heap, for a worker to write the body.
[[nodiscard]] response json_answer(const request& req, slot value, std::shared_ptr<void> (*keep)(void*));

template <class T>
[[nodiscard]] response json_answer(const request& req, T& value) {
    if constexpr (std::is_move_constructible_v<T>) {
        return json_answer(req, any_slot(value), [](void* own) -> std::shared_ptr<void> {
            return std::make_shared<T>(std::move(*static_cast<T*>(own)));
        });
    } else {
        return {write_json(any_slot(value)), media::json};
    }
}

/// The types that a handler can return directly to send JSON.
template <class T>
concept json_document =
    (kind_of<T> == value_kind::list || kind_of<T> == value_kind::map || kind_of<T> == value_kind::record ||
     kind_of<T> == value_kind::any) &&
    !std::convertible_to<T, response> && !requires(T value, const request& req) { value.to_response(req); };

}  // namespace detail

/// The result is valid UTF-8: an invalid byte becomes U+FFFD. NaN and infinity become `null`. An enum value
/// that has no name throws `std::invalid_argument`.
template <class T>
[[nodiscard]] std::string to_json(const T& value) {
    return detail::write_json(detail::any_slot(value));
}

/// Throws a `problem` with status 400 that says what is invalid, and where. A client gets that only for text
/// that it has sent, and otherwise 500. A member that is missing or `null` keeps its default, unless it is
/// required: see `schema::require`.
template <class T>
[[nodiscard]] T from_json(std::string_view text) {
    T value = T();
    detail::read_json(text, detail::slot_of(value));
    return value;
}

/// As an argument: the body, read as by `from_json` on the thread that runs the handler. If `T` is a
/// `std::optional`, the body may be empty.
/// As a result, or converted to a `response`: an `application/json` answer with the status `Code`.
/// It owns its value, and gives it by `*` and `->`.
template <class T, status Code = status::ok>
class json : public detail::holder<T> {
public:
    json(T value) : detail::holder<T>(std::move(value)) {}

    static json from_request(const request& req) {
        if (const auto ahead = detail::take_read_ahead<json>(req)) {
            return std::move(*ahead);
        }
        T value = T();
        detail::read_json_body(req, detail::slot_of(value));
        return json(std::move(value));
    }

    static void describe(route_description& route) {
        detail::describe_json_body(route, detail::shape_of<T>());
        route.needs.read_ahead = detail::read_argument<json>;
        route.needs.body_type = detail::shape_of<T>;
    }

    operator response() const { return response{sluice::to_json(**this), media::json}.set_status(Code); }
};

template <class T, status Code>
struct result<json<T, Code>> {
    static constexpr bool ignores_request = true;

    static response to_response(const json<T, Code>& value, const request&) { return value; }
    static response to_final_response(json<T, Code>&& value, const request& req) {
        return detail::json_answer(req, *value).set_status(Code);
    }

    static void describe(route_description& route) {
        detail::describe_json_answer(route, Code, detail::shape_of<T>());
    }
};

template <detail::json_document T>
struct result<T> {
    static constexpr bool ignores_request = true;

    static response to_response(const T& value, const request&) {
        return {sluice::to_json(value), media::json};
    }
    static response to_final_response(T&& value, const request& req) {
        return detail::json_answer(req, value);
    }

    static void describe(route_description& route) { result<json<T>>::describe(route); }
};

}  // namespace sluice
