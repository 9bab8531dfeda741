#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "http/routing/route.hpp"

namespace sluice::detail {

/// A tree of path segments with a hash table at each node, so that the cost of a lookup depends on the length
/// of the path, not on the number of routes. Once frozen it is safe to read from any thread.
class router {
public:
    router();
    ~router();

    /// Throws `config_error`, and changes nothing, if the route is malformed or conflicts with another.
    void add(std::string_view methods, std::string_view pattern, route_options options, handler function,
             const route_scope* scope = nullptr);
    void use(middleware layer, const route_scope& scope);
    const route_scope& add_scope(route_scope scope) { return scopes_.emplace_back(std::move(scope)); }
    [[nodiscard]] const route_scope& top_scope() const noexcept { return scopes_.front(); }
    /// Gives each route its middleware. From now on `add` and `use` throw `std::logic_error`.
    void freeze();

    /// The most specific route for that method and encoded path, or null. `params` gets views of `path`.
    [[nodiscard]] const route* find(std::string_view method, std::string_view path,
                                    std::vector<std::string_view>& params,
                                    listener_set on = every_listener) const;
    /// The middleware for a request that matches no route. It comes from a route with the same path,
    /// preferably the one for `method`. If no route has the path, it is the app's own.
    [[nodiscard]] const layer_list& layers_near(std::string_view method, std::string_view path) const;

    /// The value of `Allow` for that path. Empty if no route has the path.
    [[nodiscard]] std::string allowed_methods(std::string_view path, listener_set on = every_listener) const;

    [[nodiscard]] std::deque<route>& all() noexcept { return routes_; }
    [[nodiscard]] const std::deque<route>& all() const noexcept { return routes_; }

    /// For the OpenAPI document. Null without `app::on_problem`.
    void (*describe_error_page)(route_description&) = nullptr;

private:
    struct node;

    struct scoped_layer {
        middleware layer;
        const route_scope* scope;
    };

    template <class Accept>
    void search(std::string_view path, std::vector<std::string_view>& params, const Accept& accept) const;
    [[nodiscard]] layer_list layers_of(const route_scope& scope) const;

    std::unique_ptr<node> root_;
    std::deque<route> routes_;
    std::deque<route_scope> scopes_{{.owner = this}};
    std::deque<scoped_layer> layers_;
    layer_list top_layers_;
    bool frozen_ = false;
};

}  // namespace sluice::detail
