#pragma once

#include <string_view>
#include <utility>

#include <sluice/server/detail/handler.hpp>
#include <sluice/server/route_options.hpp>

namespace sluice {

namespace detail {
class router;
}

/// Where routes are added: before the app starts, from one thread at a time.
///
/// A pattern is a path whose segments may be `{name}` or, at the end, `{name...}` for all the rest.
/// A literal segment wins over `{name}`, and that over `{name...}`. A pattern that is malformed or
/// conflicts with another throws `config_error`. A GET route answers HEAD too.
///
/// A handler returns its answer, or a `task` of it, and may be called from many threads at once.
class routes {
public:
    /// `methods` is one method or several, as in "POST, PUT".
    template <class Handler>
    void route(std::string_view methods, std::string_view pattern, route_options options, Handler handler) {
        add(methods, pattern, std::move(options), detail::make_handler(std::move(handler)));
    }
    template <class Handler>
    void route(std::string_view methods, std::string_view pattern, Handler handler) {
        route(methods, pattern, {}, std::move(handler));
    }

    template <class Handler>
    void get(std::string_view pattern, route_options options, Handler handler) {
        route("GET", pattern, std::move(options), std::move(handler));
    }
    template <class Handler>
    void get(std::string_view pattern, Handler handler) {
        route("GET", pattern, std::move(handler));
    }

    template <class Handler>
    void post(std::string_view pattern, route_options options, Handler handler) {
        route("POST", pattern, std::move(options), std::move(handler));
    }
    template <class Handler>
    void post(std::string_view pattern, Handler handler) {
        route("POST", pattern, std::move(handler));
    }

    template <class Handler>
    void put(std::string_view pattern, route_options options, Handler handler) {
        route("PUT", pattern, std::move(options), std::move(handler));
    }
    template <class Handler>
    void put(std::string_view pattern, Handler handler) {
        route("PUT", pattern, std::move(handler));
    }

    template <class Handler>
    void patch(std::string_view pattern, route_options options, Handler handler) {
        route("PATCH", pattern, std::move(options), std::move(handler));
    }
    template <class Handler>
    void patch(std::string_view pattern, Handler handler) {
        route("PATCH", pattern, std::move(handler));
    }

    template <class Handler>
    void del(std::string_view pattern, route_options options, Handler handler) {
        route("DELETE", pattern, std::move(options), std::move(handler));
    }
    template <class Handler>
    void del(std::string_view pattern, Handler handler) {
        route("DELETE", pattern, std::move(handler));
    }

protected:
    routes() = default;
    ~routes() = default;

    detail::router* router_ = nullptr;

private:
    void add(std::string_view methods, std::string_view pattern, route_options options,
             detail::handler handler);
};

}  // namespace sluice
