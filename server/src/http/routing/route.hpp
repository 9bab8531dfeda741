#pragma once

#include <atomic>
#include <string>
#include <vector>

#include <sluice/async/clock.hpp>
#include <sluice/server/routing/routes.hpp>

#include "http/peer.hpp"
#include "http/route_pattern.hpp"
#include "http/routing/handler_placement.hpp"
#include "http/routing/later_step_history.hpp"
#include "http/routing/route_scope.hpp"
#include "plumbing/log_throttle.hpp"

namespace sluice {
class executor;
}

namespace sluice::detail {

class exchange;

/// Outermost first.
using layer_list = std::vector<const middleware*>;

struct route {
    route(std::vector<std::string> methods, route_pattern pattern, route_options options,
          detail::handler handler)
        : methods{std::move(methods)},
          pattern{std::move(pattern)},
          options{std::move(options)},
          handler{std::move(handler)} {}

    std::vector<std::string> methods;
    route_pattern pattern;
    route_options options;
    detail::handler handler;
    const route_scope* scope = nullptr;
    handler_needs needs;
    /// Whether `options` has its deadline from a group.
    bool inherits_deadline = false;
    // These three are complete once the router is frozen.
    layer_list layers;
    route_description description;
    std::vector<std::string> credential_fields;

    /// What `options.executor` names, from when the app starts. Null for a light route.
    sluice::executor* executor = nullptr;
    /// Set for a background route, from when the app starts: whether a request becomes a job, and what then
    /// answers it in place of the handler.
    async::unique_function<bool(const request&)> makes_job;
    async::unique_function<task<response>(const request&)> submit_job;
    /// Set for a cached route, from when the app starts: what answers a request in place of the handler.
    async::unique_function<void(exchange&)> serve_cached;
    /// A job's body that is longer becomes a file, if the store `has_job_files`, and is refused otherwise.
    std::uint64_t max_job_bytes = 0;
    bool has_job_files = false;
    listener_set listeners = every_listener;
    /// Its place among the app's routes, from 1.
    std::size_t number = 0;
    mutable std::atomic<std::size_t> in_flight{0};
    /// Whether the sizes of its answers are learnt.
    mutable std::atomic<bool> gives_large_answers{false};
    mutable handler_placement placement;
    mutable later_step_history later_steps{};
    mutable log_throttle blocking_warnings{std::chrono::minutes{1}};
    /// When it last held an I/O thread for too long, and for how long.
    mutable std::atomic<async::time_point> blocked_at{};
    mutable std::atomic<async::duration> blocked_for{};

    /// How much of a job's body is copied in memory.
    [[nodiscard]] std::size_t bytes_to_store(std::size_t body) const noexcept {
        return body > max_job_bytes ? 0 : body;
    }
    /// Whether a request with that method may run twice.
    [[nodiscard]] bool is_idempotent(std::string_view method) const noexcept;
    /// As in "POST, PUT /echo", for messages.
    [[nodiscard]] std::string name() const;
};

/// `matched` may be null.
[[nodiscard]] inline std::string name_of_route(const route* matched) {
    return matched ? matched->name() : "a request without a route";
}

}  // namespace sluice::detail
