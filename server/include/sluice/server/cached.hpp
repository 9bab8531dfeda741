#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include <sluice/server/detail/cached_handler.hpp>

namespace sluice {

struct cache_options {
    /// How long an answer is served after it was made. With zero, only requests that come during a run share
    /// its answer.
    std::chrono::milliseconds fresh{};
    /// For how much longer it stands in when no new answer can be had.
    std::chrono::milliseconds stale{};
    /// Leaves the caller out of the key. The handler's arguments still count.
    bool same_for_all = false;
    /// Makes a popular answer again, at low priority, shortly before it is no longer fresh.
    bool renew = false;
};

/// Makes a heavy route run its handler once for all who ask the same, and keep the answer. The handler may be
/// `batched`. Requests are the same if the handler's arguments have the same values, and their credentials
/// are the same. The arguments are also made for the key, usually on the I/O thread.
///
/// A copy is a handle on the same answers. It has these two members, which are safe from any thread:
///
///     report.remove(7, days);  // The answers for these values of the handler's arguments, of all callers.
///     report.clear();
///
/// Requests that come after such a call get no answer from a run that began before it. In a worker of the
/// `redis` backend, they throw `std::logic_error`.
template <class Function, class Key = detail::no_key_function>
class cached : public detail::removals_for<Function, Key> {
public:
    /// Throws `config_error` for a negative time.
    cached(const cache_options& options, Function function)
        : cached::removals{detail::make_cached_handler<Function>(options, {})},
          function_{std::move(function)} {
        static_assert(
            detail::has_own_key<Function>,
            "this handler can see the whole request, by an argument or through its result's to_response, so "
            "its cache needs a key function: cached(options, [](const sluice::request& req) { return "
            "text; }, handler). An attached<T> needs none if T has to_bytes and from_bytes");
    }

    /// For a handler that can see the whole request: `key(request)` gives text that stands for all that the
    /// answer depends on, beside the other arguments. That text is the first argument of `remove`.
    cached(const cache_options& options, Key key, Function function)
        : cached::removals{detail::make_cached_handler<Function>(options, std::move(key))},
          function_{std::move(function)} {}

    /// For sluice's own use.
    [[nodiscard]] detail::handler as_handler() && {
        detail::handler made = detail::make_handler(std::move(function_));
        made.cached = this->handler_;
        return made;
    }

private:
    Function function_;
};

template <class Function, class Key>
inline constexpr bool detail::makes_own_handler<cached<Function, Key>> = true;

}  // namespace sluice
