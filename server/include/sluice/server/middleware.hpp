#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/http/request.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/server/routing/route_description.hpp>

namespace sluice {

namespace detail {
class middleware_chain;
}

/// Calls the rest of the chain: the middleware after this one, and then the handler. It must not outlive the
/// task that it was given to.
class next {
public:
    /// Call it at most once. An error further down the chain arrives as a response, not as an exception.
    task<response> operator()() const;
    /// Reads the whole body now, as the handler will get it. The view lasts as long as the request. If the
    /// body is longer than `max_bytes` or the route's limit, or does not arrive, this throws, and the client
    /// gets the usual refusal.
    task<std::string_view> body(std::uint64_t max_bytes) const;

private:
    friend detail::middleware_chain;

    next(detail::middleware_chain& chain, std::size_t depth) noexcept : chain_{&chain}, depth_{depth} {}

    detail::middleware_chain* chain_;
    std::size_t depth_;
};

namespace detail {
template <class Function>
concept runs_around = std::invocable<const Function&, request&, next>;
template <class Function>
concept runs_before = !runs_around<Function> && std::invocable<const Function&, request&>;
template <class Function>
concept runs_after = !runs_around<Function> && std::invocable<const Function&, request&, response&>;
}  // namespace detail

/// Code around handlers, in one of three forms:
///
///     [](request& req) -> std::optional<response> { ... }  // before: gives nothing to go on
///     [](const request& req, response& answer) { ... }     // after
///     [](request& req, next rest) -> task<response> { ...; co_return co_await rest(); }
///
/// Only the last can wait, and only it needs a coroutine. An object may have both of the first two call
/// operators; if the first gives a response, the second is not called.
///
/// It runs on the I/O threads, on many at once, and before the body is read. The first form may also
/// return `void`, and each may throw a `problem`. The app keeps the function until it is destroyed.
class middleware {
public:
    using describer = async::unique_function<void(route_description&)>;

    template <detail::runs_around Function>
    middleware([[maybe_unused]] Function around, describer describe = {}) : describe_{std::move(describe)} {
        constexpr bool gives_response =
            std::is_convertible_v<std::invoke_result_t<const Function&, request&, next>, task<response>>;
        static_assert(gives_response,
                      "middleware that takes `next` must return sluice::task<sluice::response>, as with "
                      "`co_return co_await rest();`");
        if constexpr (gives_response) {
            around_ = std::move(around);
        }
    }

    template <class Function>
        requires detail::runs_before<Function> || detail::runs_after<Function>
    middleware(Function plain, describer describe = {}) : describe_{std::move(describe)} {
        const auto shared = std::make_shared<const Function>(std::move(plain));
        if constexpr (detail::runs_before<Function>) {
            before_ = [shared](request& req) -> std::optional<response> {
                if constexpr (std::is_void_v<std::invoke_result_t<const Function&, request&>>) {
                    (*shared)(req);
                    return std::nullopt;
                } else {
                    return (*shared)(req);
                }
            };
        }
        if constexpr (detail::runs_after<Function>) {
            static_assert(std::is_void_v<std::invoke_result_t<const Function&, request&, response&>>,
                          "middleware that takes a response& changes it in place, and returns nothing");
            after_ = [shared](request& req, response& answer) { (*shared)(req, answer); };
        }
    }

    /// Adds the middleware's requirements, such as a security scheme, to a route's description.
    void describe(route_description& route) const {
        if (describe_) {
            describe_(route);
        }
    }

private:
    friend detail::middleware_chain;

    // Either the first is set, or some of the next two.
    async::unique_function<task<response>(request&, next)> around_;
    async::unique_function<std::optional<response>(request&)> before_;
    async::unique_function<void(request&, response&)> after_;
    describer describe_;
};

}  // namespace sluice
