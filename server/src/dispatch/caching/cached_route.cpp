#include "dispatch/caching/cached_route.hpp"

#include <algorithm>

#include <sluice/settings/options.hpp>

#include "dispatch/job_options.hpp"
#include "http/routing/route_credentials.hpp"

namespace sluice::detail {

namespace {

bool is_keyed_by_target(const cached_handler& function) {
    return !function.own_key && std::ranges::all_of(function.arguments.shapes, [](shape::getter each) {
        return each && may_read_off_thread(each(), offload_policy::library_code);
    });
}

void add_credentials_to_key(std::string& key, std::vector<std::string> all) {
    std::ranges::sort(all);
    for (const std::string& each : all) {
        add_to_key(key += 'c', each);
    }
}

}  // namespace

std::shared_ptr<cached_handler> make_cached_handler(const cache_options& options,
                                                    per_request<std::string> own_key, key_reader read) {
    constexpr std::chrono::milliseconds longest = std::chrono::years{100};
    if (options.fresh.count() < 0 || options.stale.count() < 0) {
        throw config_error{"cached: .fresh and .stale cannot be negative"};
    }
    auto made = std::make_shared<cached_handler>();
    made->options = {std::min(options.fresh, longest), std::min(options.stale, longest), options.same_for_all,
                     options.renew};
    made->own_key = std::move(own_key);
    made->arguments = std::move(read);
    return made;
}

void remove_answers(const cached_handler& function, const std::optional<std::string>& arguments) {
    const auto routes = function.routes.load();
    for (const std::weak_ptr<removal_box>& each : *routes) {
        if (const std::shared_ptr<removal_box> box = each.lock()) {
            box->post(arguments);
        }
    }
}

cached_route::cached_route(const route& served, answer_store& store, metrics& registry,
                           removal_box::forwarder forward)
    : matched{served},
      options{served.handler.cached->options},
      store{store},
      removals{std::make_shared<removal_box>(std::move(forward))},
      renewals{registry.counter("sluice_cache_renewals_total",
                                "Runs that were begun before their answer was due.",
                                {{"route", std::string{served.pattern.text()}}})},
      is_keyed_by_target_{is_keyed_by_target(*served.handler.cached)} {
    auto routes = *served.handler.cached->routes.load();
    std::erase_if(routes, [](const auto& each) { return each.expired(); });
    routes.push_back(removals);
    served.handler.cached->routes.store(std::make_shared<const decltype(routes)>(std::move(routes)));

    const std::string pattern{served.pattern.text()};
    static constexpr std::array names{"hit", "miss", "shared", "stale"};
    std::ranges::transform(names, results_.begin(), [&](const char* name) {
        return &registry.counter("sluice_cache_requests_total",
                                 "Requests to cached routes, by how they were answered.",
                                 {{"route", pattern}, {"result", name}});
    });
    registry.watch("sluice_cache_saved_seconds_total",
                   "The workers' time that hits and shared runs have saved.",
                   {{"method", served.methods.front()}, {"route", pattern}},
                   [this] { return std::chrono::duration<double>{async::duration{saved_}}.count(); });
}

answer_key cached_route::key_for(request_data& req, dispatcher* thread) const {
    answer_key key{removals.get()};
    if (!is_keyed_by_target_ || !thread || req.target_text.size() > recent_targets::max_target_bytes) {
        recent_targets::parsed made = parse(req, key.variant);
        key.hash = made.hash;
        key.arguments = std::move(made.arguments);
        add_caller(key.variant, req, made.credentials);
        return key;
    }
    recent_targets::parsed& known = thread->kept_for<recent_targets>(this).place_of(req.target_text);
    if (const async::time_point now = thread->context().recent_now();
        known.target != req.target_text || now >= known.expires_at) {
        known = parse(req, key.variant);
        known.expires_at = now + recent_targets::lifetime;
        known.target = req.target_text;
    }
    key.hash = known.hash;
    key.arguments = known.arguments;
    add_caller(key.variant, req, known.credentials);
    return key;
}

bool cached_route::still_has_key(const request_data& req, const answer_key& key) const noexcept {
    try {
        std::string unused;
        return req.body().size() > negligible_bytes || parse(req, unused).arguments == key.arguments;
    } catch (...) {
        return false;
    }
}

recent_targets::parsed cached_route::parse(const request_data& req, std::string& variant) const {
    const cached_handler& function = *matched.handler.cached;
    cache_key key;
    if (function.own_key) {
        add_to_key(key.arguments, function.own_key(req));
        add_to_key(key.variant, req.method_name == "HEAD" ? "GET" : req.method_name);
    }
    function.arguments.read(req, key);
    variant = shortened(std::move(key.variant));
    recent_targets::parsed made{{}, shortened(std::move(key.arguments)), 0, {}};
    made.hash = std::hash<std::string>{}(made.arguments);
    add_credentials_to_key(made.credentials, credentials_in_query(req));
    return made;
}

void cached_route::add_caller(std::string& variant, request_data& req,
                              std::string_view credentials_in_query) const {
    if (options.same_for_all) {
        return;
    }
    const caller from = settle_caller(matched, req, false);
    if (from.user) {
        add_to_key(variant += 'u', *from.user);
    }
    if (!from.key.empty() && from.key != req.client_address()) {
        add_to_key(variant += 'k', from.key);
    }
    // One user's tokens may allow different things, which only a handler that sees them can tell.
    if (!from.user || matched.handler.cached->own_key) {
        add_credentials_to_key(variant, credentials_beside_query(matched, req));
        variant += credentials_in_query;
    }
}

bool cached_route::is_due_for_renewal(const shared_answer& answer, async::time_point now) const noexcept {
    constexpr unsigned hits_if_popular = 2;
    if (!options.renew) {
        return false;
    }
    const unsigned earlier_hits = answer.hits.load(std::memory_order_relaxed);
    if (earlier_hits + 1 < hits_if_popular) {
        ++answer.hits;
        return false;
    }
    const async::duration fresh = options.fresh;
    const async::duration lead = std::min(fresh / 2, fresh / 5 + 2 * answer.cost);
    return now - answer.made_at >= fresh - lead && !answer.is_being_renewed.exchange(true);
}

void cached_route::count(cache_result result, async::duration saved) noexcept {
    results_[static_cast<std::size_t>(result)]->add();
    saved_.fetch_add(saved.count(), std::memory_order_relaxed);
}

}  // namespace sluice::detail
