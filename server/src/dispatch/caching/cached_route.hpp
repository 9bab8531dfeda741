#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/server/cached.hpp>

#include "dispatch/caching/answer_store.hpp"
#include "dispatch/caching/recent_targets.hpp"
#include "dispatch/dispatcher.hpp"
#include "http/request_data.hpp"
#include "http/routing/route.hpp"

namespace sluice::detail {

/// What is behind a `cached`.
struct cached_handler {
    cache_options options;
    per_request<std::string> own_key;
    key_reader arguments;
    /// One for each route that has it, once that route's app has started.
    async::detail::atomic_shared<std::vector<std::weak_ptr<removal_box>>> routes{
        std::make_shared<const std::vector<std::weak_ptr<removal_box>>>()};
};

/// How a request has got its answer.
enum class cache_result : std::uint8_t { hit, miss, shared, stale };

/// One route's part of its app's cache. Safe from any thread.
class cached_route {
public:
    /// `forward` may be empty.
    cached_route(const route& served, answer_store& store, metrics& registry, removal_box::forwarder forward);

    /// Throws what the handler's arguments and the route's functions throw. `thread` is null on a worker.
    [[nodiscard]] answer_key key_for(request_data& req, dispatcher* thread) const;
    /// False if the handler may have seen other values, such as a default that is today's date. It does not
    /// read a large body again.
    [[nodiscard]] bool still_has_key(const request_data& req, const answer_key& key) const noexcept;

    [[nodiscard]] bool is_fresh(const shared_answer& answer, async::time_point now) const noexcept {
        return now - answer.made_at < options.fresh;
    }
    [[nodiscard]] async::duration lifetime() const noexcept { return options.fresh + options.stale; }
    /// For a hit. It is true at most once for each answer.
    [[nodiscard]] bool is_due_for_renewal(const shared_answer& answer, async::time_point now) const noexcept;

    void count(cache_result result, async::duration saved = {}) noexcept;

    const route& matched;
    const cache_options options;
    answer_store& store;
    const std::shared_ptr<removal_box> removals;
    counter& renewals;

private:
    [[nodiscard]] recent_targets::parsed parse(const request_data& req, std::string& variant) const;
    void add_caller(std::string& variant, request_data& req, std::string_view credentials_in_query) const;

    /// Whether the arguments follow from the target alone, with no code of the user's.
    const bool is_keyed_by_target_;
    std::array<counter*, 4> results_{};
    std::atomic<async::duration::rep> saved_{0};
};

}  // namespace sluice::detail
