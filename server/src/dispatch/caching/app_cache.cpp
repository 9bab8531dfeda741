#include "dispatch/caching/app_cache.hpp"

#include "dispatch/caching/cached_call.hpp"

namespace sluice::detail {

void app_cache::open(service& served, const forwarder& forward) {
    for (route& each : served.routes.all()) {
        if (!each.handler.cached || each.serve_cached) {
            continue;
        }
        removal_box::forwarder to_server;
        if (forward) {
            to_server = std::bind_front(forward, each.name());
        }
        answer_store& store = store_ ? *store_ : store_.emplace(served.memory, served.metrics);
        cached_route& cache = routes_.emplace_back(each, store, served.metrics, std::move(to_server));
        each.serve_cached = [&cache](exchange& asking) { serve_from_cache(cache, asking); };
    }
}

void app_cache::remove(const std::string& route, const removal_box::target& arguments) const {
    for (const cached_route& each : routes_) {
        if (each.matched.name() == route) {
            each.removals->post(arguments);
        }
    }
}

void app_cache::start_sweeping(async::io_context& loop) {
    if (store_) {
        timer_.emplace(loop, [this, &loop] { sweep(loop.now()); });
        sweep(loop.now());
    }
}

void app_cache::sweep(async::time_point now) {
    using namespace std::chrono_literals;
    bool is_done = true;
    for (const cached_route& each : routes_) {
        is_done = store_->sweep(*each.removals, now) && is_done;
    }
    timer_->expire_after(is_done ? 1000ms : 2ms);
}

}  // namespace sluice::detail
