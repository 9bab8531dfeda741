#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/request.hpp>
#include <sluice/server/response.hpp>
#include <sluice/server/route_description.hpp>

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

private:
    friend detail::middleware_chain;

    next(detail::middleware_chain& chain, std::size_t depth) noexcept : chain_{&chain}, depth_{depth} {}

    detail::middleware_chain* chain_;
    std::size_t depth_;
};

/// Code around handlers, in one of two forms:
///
///     [](request& req, next rest) -> task<response> { ...; co_return co_await rest(); }
///     [](request& req) -> std::optional<response> { ... }  // only before: gives nothing to go on
///
/// It runs on the I/O threads, on many at once, and before the body is read. The second form may also
/// return `void`, and either may throw a `problem`. The app keeps the function until it is destroyed.
class middleware {
public:
    using describer = async::unique_function<void(route_description&)>;

    template <class Function>
        requires std::invocable<const Function&, request&, next>
    middleware(Function around, describer describe = {})
        : around_{std::move(around)}, describe_{std::move(describe)} {}

    template <class Function>
        requires std::invocable<const Function&, request&>
    middleware(Function before, describer describe = {})
        : middleware{[before = std::move(before)](request& req, next rest) -> task<response> {
                         if constexpr (std::is_void_v<decltype(before(req))>) {
                             before(req);
                         } else if (std::optional<response> early = before(req)) {
                             co_return std::move(*early);
                         }
                         co_return co_await rest();
                     },
                     std::move(describe)} {}

    /// Adds the middleware's requirements, such as a security scheme, to a route's description.
    void describe(route_description& route) const {
        if (describe_) {
            describe_(route);
        }
    }

private:
    friend detail::middleware_chain;

    async::unique_function<task<response>(request&, next)> around_;
    describer describe_;
};

}  // namespace sluice
