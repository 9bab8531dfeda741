#pragma once

#include <type_traits>
#include <utility>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/request.hpp>
#include <sluice/server/response.hpp>

namespace sluice::detail {

/// A handler without its type. Exactly one member is set.
struct handler {
    async::unique_function<response(const request&)> plain{};
    async::unique_function<task<response>(const request&)> coroutine{};
};

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<task<T>> = true;

template <class F>
decltype(auto) call_handler(const F& function, const request& req) {
    if constexpr (std::is_invocable_v<const F&, const request&>) {
        return function(req);
    } else {
        return function();
    }
}

template <class T>
task<response> await_answer(task<T> work) {
    if constexpr (std::is_void_v<T>) {
        co_await std::move(work);
        co_return status::no_content;
    } else {
        co_return co_await std::move(work);
    }
}

template <class F>
handler make_handler(F function) {
    static_assert(std::is_invocable_v<const F&, const request&> || std::is_invocable_v<const F&>,
                  "a handler takes `const sluice::request&` or nothing, and is not `mutable`");
    using result = decltype(call_handler(function, std::declval<const request&>()));
    if constexpr (is_task<result>) {
        return {.coroutine = [function = std::move(function)](const request& req) {
            return await_answer(call_handler(function, req));
        }};
    } else {
        return {.plain = [function = std::move(function)](const request& req) -> response {
            if constexpr (std::is_void_v<result>) {
                call_handler(function, req);
                return status::no_content;
            } else {
                return call_handler(function, req);
            }
        }};
    }
}

}  // namespace sluice::detail
