#pragma once

#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/detail/signature.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/server/typed/argument.hpp>
#include <sluice/server/typed/result.hpp>

namespace sluice::detail {

struct background_handler;
class batch_handler;
struct cached_handler;

/// A type-erased handler. Exactly one of the first three members is set.
struct handler {
    async::unique_function<response(const request&)> plain{};
    async::unique_function<task<response>(const request&)> coroutine{};
    std::shared_ptr<const batch_handler> batch{};
    void (*describe)(route_description&) = nullptr;
    bool streams_body = false;
    bool serves_folder = false;
    std::shared_ptr<const background_handler> background{};
    std::shared_ptr<cached_handler> cached{};
};

template <class Parameter>
using argument_for = argument<std::remove_cvref_t<Parameter>>;

template <class Parameter>
concept known_argument = requires(const request& req) { argument_for<Parameter>::from_request(req); };

/// The arguments of one call, made from left to right.
template <class... Parameters>
struct arguments {
    explicit arguments([[maybe_unused]] const request& req)
        : values{argument_for<Parameters>::from_request(req)...} {}

    template <class Function>
    decltype(auto) pass_to(const Function& function) {
        return std::apply(
            [&](auto&... each) -> decltype(auto) { return function(static_cast<Parameters&&>(each)...); },
            values);
    }

    std::tuple<decltype(argument_for<Parameters>::from_request(std::declval<const request&>()))...> values;
};

template <class Arguments, class Function>
response call_plain(const Function& function, const request& req) {
    Arguments given{req};
    if constexpr (std::is_void_v<decltype(given.pass_to(function))>) {
        given.pass_to(function);
        return status::no_content;
    } else {
        using answer = std::decay_t<decltype(given.pass_to(function))>;
        return final_response<answer>(static_cast<answer>(given.pass_to(function)), req);
    }
}

template <class Arguments, class Function>
task<response> call_coroutine(const Function& function, const request& req) {
    Arguments given{req};
    auto work = given.pass_to(function);
    if constexpr (std::is_void_v<typename decltype(work)::value_type>) {
        co_await std::move(work);
        co_return status::no_content;
    } else {
        auto value = co_await std::move(work);
        co_return final_response<decltype(value)>(std::move(value), req);
    }
}

template <class Returned>
struct answer_of {
    using type = Returned;
};

template <class T>
struct answer_of<task<T>> {
    using type = std::decay_t<T>;
};

template <class Answer, class... Parameters>
void describe_handler(route_description& route) {
    (describe_if_able<argument_for<Parameters>>(route), ...);
    if constexpr (std::is_void_v<Answer>) {
        route.answers[status::no_content];
    } else {
        describe_if_able<result<Answer>>(route);
    }
}

// Each mistake fails a single assertion, so that the compiler prints one error.
template <class Function, class... Parameters>
handler make_handler([[maybe_unused]] Function function, type_list<Parameters...>) {
    using returned = std::decay_t<std::invoke_result_t<const Function&, Parameters...>>;
    using answer = typename answer_of<returned>::type;
    using given = arguments<Parameters...>;
    constexpr bool takes_known = (known_argument<Parameters> && ...);
    constexpr bool copies_no_request = ((!std::is_same_v<std::remove_cvref_t<Parameters>, request> ||
                                         std::is_same_v<Parameters, const request&>) &&
                                        ...);
    constexpr bool gives_known = std::is_void_v<answer> || known_result<answer>;
    static_assert(
        takes_known,
        "a handler's argument must say where it comes from: path<\"id\", int>, query<T>, json<T>, form<T>, "
        "header<\"Name\">, const request&, or a type with a static from_request");
    static_assert(copies_no_request, "a handler takes the request as `const sluice::request&`");
    static_assert(gives_known,
                  "a handler returns text, a response, a status, a problem, a struct described with "
                  "BOOST_DESCRIBE_STRUCT, a type with to_response, nothing, or a variant or a task of these");

    handler made;
    if constexpr (takes_known && copies_no_request && gives_known) {
        made.describe = describe_handler<answer, Parameters...>;
        made.serves_folder = serves_folder<Function>;
        made.streams_body = (streams_body<std::remove_cvref_t<Parameters>> || ...);
        if constexpr (async::detail::is_task<returned>) {
            made.coroutine = [function = std::move(function)](const request& req) {
                return call_coroutine<given>(function, req);
            };
        } else {
            made.plain = [function = std::move(function)](const request& req) {
                return call_plain<given>(function, req);
            };
        }
    }
    return made;
}

/// For a type that is no function, and has `as_handler()`.
template <class Function>
inline constexpr bool makes_own_handler = false;

template <class Function>
    requires makes_own_handler<Function>
handler make_handler(Function function) {
    return std::move(function).as_handler();
}

template <class Function>
handler make_handler([[maybe_unused]] Function function) {
    static_assert(has_signature<Function>,
                  "a handler names the types of its arguments, and is not `mutable`");
    if constexpr (has_signature<Function>) {
        return make_handler(std::move(function), parameter_list<Function>{});
    } else {
        return {};
    }
}

}  // namespace sluice::detail
