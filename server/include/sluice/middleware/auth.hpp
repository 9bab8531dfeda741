#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sluice/server/live.hpp>
#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

/// The user that `bearer_auth` or `basic_auth` authenticated. A handler takes it as `attached<principal>`.
struct principal {
    std::string name;

    [[nodiscard]] std::string to_bytes() const { return name; }
    [[nodiscard]] static principal from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

/// What a caller may do. Attach it in `verify`, or in middleware of your own.
struct roles {
    std::vector<std::string> names;

    [[nodiscard]] bool has(std::string_view name) const noexcept;

    static constexpr std::string_view attachment_name = "sluice.roles";
    [[nodiscard]] std::string to_bytes() const;
    [[nodiscard]] static roles from_bytes(std::string_view bytes);
};

namespace detail {

/// A function that checks credentials, be it a coroutine or not. It may take the request too.
template <class Result, class... Arguments>
class verifier : public std::function<task<Result>(Arguments..., request&)> {
    using coroutine = std::function<task<Result>(Arguments..., request&)>;

public:
    verifier() = default;
    verifier(std::nullptr_t) noexcept {}

    template <class Function>
        requires std::invocable<Function, Arguments...> || std::invocable<Function, Arguments..., request&>
    verifier(Function function)
        : coroutine{is_empty(function) ? coroutine{} : with_request(std::move(function))} {}

private:
    template <class Function>
    static bool is_empty([[maybe_unused]] const Function& function) noexcept {
        if constexpr (std::is_pointer_v<Function> || requires { function.operator bool(); }) {
            return !function;
        } else {
            return false;
        }
    }

    template <class Function>
    static coroutine with_request(Function function) {
        if constexpr (std::invocable<Function, Arguments...>) {
            return as_coroutine([function = std::move(function)](Arguments... arguments, request&) mutable {
                return function(arguments...);
            });
        } else {
            return as_coroutine(std::move(function));
        }
    }

    template <class Function>
    static coroutine as_coroutine([[maybe_unused]] Function function) {
        using given = std::invoke_result_t<Function&, Arguments..., request&>;
        if constexpr (std::is_convertible_v<given, task<Result>>) {
            return function;
        } else if constexpr (std::is_convertible_v<given, Result>) {
            return [function = std::move(function)](Arguments... arguments,
                                                    request& req) mutable -> task<Result> {
                co_return function(arguments..., req);
            };
        } else {
            static_assert(sizeof(Function) == 0,
                          "`verify` returns a bool for basic_auth, and a std::optional<std::string> for "
                          "bearer_auth, or a sluice::task of that");
            return {};
        }
    }
};

}  // namespace detail

struct bearer_auth_options {
    /// Pairs of name and token. Tokens are compared in constant time.
    text_pairs tokens{};
    /// Called for a token that is not in `tokens`. Returns the owner's name, or nothing to reject the token.
    /// It may be a coroutine, and starts on the I/O threads, on many at once. `token` is valid until it ends.
    /// It may take a `request&` last, to read it or to attach values.
    detail::verifier<std::optional<std::string>, const std::string& /*token*/> verify{};
    std::string realm = "api";
    /// More pairs of name and token, which follow a reload: see `app::follow`.
    std::optional<live<text_pairs>> live_tokens{};
};

struct basic_auth_options {
    /// Pairs of name and password. They are compared in constant time.
    text_pairs users{};
    /// Called for credentials that are not in `users`. It may be a coroutine, and starts on the I/O threads,
    /// on many at once. The arguments are valid until it ends. It may take a `request&` last.
    detail::verifier<bool, const std::string& /*name*/, const std::string& /*password*/> verify{};
    std::string realm = "api";
};

/// Answers 401 unless `Authorization` has a known bearer token (RFC 6750). Throws `config_error`.
[[nodiscard]] middleware bearer_auth(bearer_auth_options options);

/// Answers 401 unless `Authorization` has a known name and password (RFC 7617). Throws `config_error`.
[[nodiscard]] middleware basic_auth(basic_auth_options options);

/// Answers 403 unless the request has `roles` with that one. Add it after the authentication.
[[nodiscard]] middleware require_role(const std::string& name);

}  // namespace sluice
