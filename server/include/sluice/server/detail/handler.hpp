#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/argument.hpp>
#include <sluice/server/detail/signature.hpp>
#include <sluice/server/response.hpp>

namespace sluice::detail {

/// A handler without its type. Exactly one member is set.
struct handler {
    async::unique_function<response(const request&)> plain{};
    async::unique_function<task<response>(const request&)> coroutine{};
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
        return given.pass_to(function);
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
        co_return co_await std::move(work);
    }
}

template <class Function, class... Parameters>
handler make_handler(Function function, type_list<Parameters...>) {
    using given = arguments<Parameters...>;
    if constexpr (async::detail::is_task<std::invoke_result_t<const Function&, Parameters...>>) {
        return {.coroutine = [function = std::move(function)](const request& req) {
            return call_coroutine<given>(function, req);
        }};
    } else {
        return {.plain = [function = std::move(function)](const request& req) {
            return call_plain<given>(function, req);
        }};
    }
}

template <class Function>
handler make_handler(Function function) {
    static_assert(has_signature<Function>,
                  "a handler names the types of its arguments, and is not `mutable`");
    return make_handler(std::move(function), parameter_list<Function>{});
}

}  // namespace sluice::detail
