#include "http/routing/router.hpp"

#include <bit>
#include <numeric>
#include <set>

#include <boost/unordered/unordered_flat_map.hpp>
#include <fmt/format.h>

#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/method.hpp"
#include "http/routing/route_credentials.hpp"
#include "http/target.hpp"
#include "plumbing/scan.hpp"

namespace sluice::detail {
namespace {

std::vector<std::string> parse_methods(std::string_view list, std::string_view pattern) {
    std::vector<std::string> methods;
    do {
        const std::string_view method = trim(cut(list, ','));
        if (known_method(method).empty()) {
            throw config_error{fmt::format(
                "the route '{}' has the method '{}', which the server does not accept; write methods in "
                "capitals with commas between them, as in \"POST, PUT\"",
                pattern, method)};
        }
        methods.emplace_back(method);
    } while (!list.empty());
    return methods;
}

route_description describe_against(const handler& function, const route_pattern& pattern) {
    route_description description;
    if (function.describe) {
        function.describe(description);
    }
    for (const route_description::parameter& each : description.parameters) {
        if (each.place == "path" && !pattern.index_of(each.name)) {
            throw config_error{
                fmt::format("the handler of '{}' takes the path value '{}', which the pattern does not have",
                            pattern.text(), each.name)};
        }
    }
    return description;
}

/// Hashes eight bytes at a time. Only the application chooses the keys, so it need not resist collisions.
struct segment_hash {
    std::size_t operator()(std::string_view text) const noexcept {
        std::uint64_t hash = text.size();
        const auto mix = [&](const char* at) {
            hash = std::rotl((hash ^ load_word(at)) * 0x9e3779b97f4a7c15U, 32);
        };
        if (text.size() < sizeof hash) {
            return std::accumulate(text.begin(), text.end(), hash,
                                   [](std::uint64_t sum, unsigned char code) { return sum << 8U | code; });
        }
        for (std::size_t at = 0; at + sizeof hash < text.size(); at += sizeof hash) {
            mix(text.data() + at);
        }
        mix(text.data() + text.size() - sizeof hash);
        return hash;
    }
};

struct segment_equal {
    bool operator()(std::string_view a, std::string_view b) const noexcept { return same_text(a, b); }
};

}  // namespace

std::string route::name() const {
    return fmt::format("{} {}", fmt::join(methods, ", "), pattern.text());
}

bool route::is_idempotent(std::string_view method) const noexcept {
    return options.idempotent.value_or(is_idempotent_method(method));
}

struct router::node {
    struct ending {
        std::string_view method;
        const route* target;
    };

    std::string literal;
    boost::unordered_flat_map<std::string_view, std::unique_ptr<node>, segment_hash, segment_equal>
        literals;  // Keyed by their `literal`.
    std::unique_ptr<node> param;
    std::unique_ptr<node> rest;
    std::vector<ending> endings;

    node& child(const route_pattern::segment& segment) {
        if (segment.kind != route_pattern::segment_kind::literal) {
            auto& slot = segment.kind == route_pattern::segment_kind::param ? param : rest;
            return *(slot ? slot : slot = std::make_unique<node>());
        }
        auto fresh = std::make_unique<node>();
        fresh->literal = segment.text;
        const std::string_view key = fresh->literal;
        return *literals.try_emplace(key, std::move(fresh)).first->second;
    }

    [[nodiscard]] const route* for_method(std::string_view method) const noexcept {
        for (const ending& each : endings) {
            if (same_text(each.method, method)) {
                return each.target;
            }
        }
        return nullptr;
    }

    [[nodiscard]] const node* find_literal(std::string_view decoded) const {
        const auto found = literals.find(decoded);
        return found == literals.end() ? nullptr : found->second.get();
    }

    /// Calls `accept` on each node that matches `path`, most specific first, until it returns true.
    template <class Accept>
    bool search(std::string_view path, std::vector<std::string_view>& params, const Accept& accept) const {
        const node* place = this;
        while (place && !path.empty()) {
            const char* const end = path.data() + path.size();
            const char* const stop = find_any<'/', '%'>(path.data() + 1, end);
            const bool encoded = stop != end && *stop == '%';
            const std::string_view after{encoded ? find_any<'/'>(stop, end) : stop, end};
            const std::string_view segment{path.data() + 1, after.data()};

            const node* const exact =
                encoded ? place->find_literal(percent_decode(segment)) : place->find_literal(segment);
            if (place->param || place->rest) {
                return place->choose(exact, segment, after, params, accept);
            }
            place = exact;
            path = after;
        }
        return place && accept(*place);
    }

    template <class Accept>
    [[gnu::noinline]] bool choose(const node* exact, std::string_view segment, std::string_view after,
                                  std::vector<std::string_view>& params, const Accept& accept) const {
        return (exact && exact->search(after, params, accept)) ||
               (param && !segment.empty() && param->capture(segment, after, params, accept)) ||
               (rest && rest->capture({segment.data(), segment.size() + after.size()}, {}, params, accept));
    }

    template <class Accept>
    bool capture(std::string_view value, std::string_view after, std::vector<std::string_view>& params,
                 const Accept& accept) const {
        params.push_back(value);
        if (search(after, params, accept)) {
            return true;
        }
        params.pop_back();
        return false;
    }
};

template <class Accept>
void router::search(std::string_view path, std::vector<std::string_view>& params,
                    const Accept& accept) const {
    if (path.starts_with('/')) {  // The target `*` is no path.
        root_->search(path, params, accept);
    }
}

router::router() : root_{std::make_unique<node>()} {}

router::~router() = default;

void router::add(std::string_view methods, std::string_view pattern, route_options options, handler function,
                 const route_scope* scope) {
    if (frozen_) {
        throw std::logic_error{fmt::format("the route '{}' was added after the app had started", pattern)};
    }
    if ((function.batch || function.cached) && options.executor.value_or("").empty()) {
        throw config_error{
            fmt::format("the route '{}' is {}, so it needs an executor: give it .executor = \"default\"",
                        pattern, function.cached ? "cached" : "batched")};
    }
    if (function.cached) {  // A handler that need not run for each request can run twice for one.
        options.idempotent = options.idempotent.value_or(true);
    }
    std::vector<std::string> names = parse_methods(methods, pattern);
    route_pattern parsed{pattern};
    route_description description = describe_against(function, parsed);

    node* place = root_.get();
    for (const route_pattern::segment& segment : parsed.segments()) {
        place = &place->child(segment);
    }
    for (const std::string& method : names) {
        if (const route* const rival = place->for_method(method)) {
            throw config_error{
                fmt::format("the route '{0} {1}' conflicts with '{0} {2}': they match the same paths", method,
                            pattern, rival->pattern.text())};
        }
    }
    route& stored =
        routes_.emplace_back(std::move(names), std::move(parsed), std::move(options), std::move(function));
    stored.number = routes_.size();
    stored.scope = scope ? scope : &top_scope();
    stored.needs = std::exchange(description.needs, {});
    stored.needs.reads_body = !description.bodies.empty();
    stored.needs.streams_body = stored.needs.streams_body || stored.handler.streams_body;
    stored.description = std::move(description);
    for (const std::string& method : stored.methods) {
        place->endings.push_back({known_method(method), &stored});
    }
}

void router::use(middleware layer, const route_scope& scope) {
    if (frozen_) {
        throw std::logic_error{"middleware was added after the app had started"};
    }
    layers_.push_back({std::move(layer), &scope});
}

void router::freeze() {
    frozen_ = true;
    top_layers_ = layers_of(top_scope());
    for (route& each : routes_) {
        each.layers = layers_of(*each.scope);
        for (const middleware* layer : each.layers) {
            layer->describe(each.description);
        }
        each.credential_fields = fields_of_security_schemes(each.description);
    }
}

layer_list router::layers_of(const route_scope& scope) const {
    layer_list found;
    for (const scoped_layer& each : layers_) {
        if (scope.is_within(*each.scope)) {
            found.push_back(&each.layer);
        }
    }
    return found;
}

const layer_list& router::layers_near(std::string_view method, std::string_view path) const {
    std::vector<std::string_view> params;
    const route* near = find(method, path, params);
    if (!near) {
        search(path, params, [&](const node& place) {
            near = place.endings.empty() ? nullptr : place.endings.front().target;
            return near != nullptr;
        });
    }
    return near ? near->layers : top_layers_;
}

const route* router::find(std::string_view method, std::string_view path,
                          std::vector<std::string_view>& params, listener_set on) const {
    const route* found = nullptr;
    search(path, params, [&](const node& place) {
        found = place.for_method(method);
        if (!found && method == "HEAD") {
            found = place.for_method("GET");
        }
        found = found && (found->listeners & on) != 0 ? found : nullptr;
        return found != nullptr;
    });
    return found;
}

std::string router::allowed_methods(std::string_view path, listener_set on) const {
    std::set<std::string_view> methods;
    std::vector<std::string_view> params;
    search(path, params, [&](const node& place) {
        for (const node::ending& each : place.endings) {
            if ((place.for_method(each.method)->listeners & on) != 0) {
                methods.insert({each.method, each.method == "GET" ? "HEAD" : each.method, "OPTIONS"});
            }
        }
        return false;
    });
    return fmt::format("{}", fmt::join(methods, ", "));
}

}  // namespace sluice::detail
