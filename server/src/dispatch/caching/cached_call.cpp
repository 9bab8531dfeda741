#include "dispatch/caching/cached_call.hpp"

#include <fmt/format.h>

#include "dispatch/caching/shared_run.hpp"

namespace sluice::detail {

namespace {

using answer_ptr = std::shared_ptr<const shared_answer>;

run_options run_options_of(const exchange& asking) {
    const job_options& options = asking.request.context.jobs;
    const async::duration timeout = options.timeout.value_or(usual_timeout(*asking.matched()->executor));
    return {options, timeout,
            std::min(deadline_after(asking.arrival, timeout),
                     deadline_after(asking.arrival, options.caller_timeout.value_or(async::duration{})))};
}

/// `cache_status` lacks only the time for which the answer stays fresh.
response aged_copy(const cached_route& cache, const shared_answer& kept, const exchange& asking,
                   std::string_view cache_status) {
    using std::chrono::seconds;
    const async::duration age = std::max(asking.loop().recent_now() - kept.made_at, async::duration{});
    fmt::basic_memory_buffer<char, 96> text;
    text.append(cache_status);
    text.append(std::to_string(std::chrono::floor<seconds>(cache.options.fresh - age).count()));
    response made = kept.copy_for(asking.request, {text.data(), text.size()});
    add_valid_field(made, "Age", std::to_string(age / seconds{1}));
    return made;
}

void renew(cached_route& cache, answer_key&& key, const shared_answer& old, exchange& asking) {
    std::shared_ptr<shared_run> run;
    cache.store.update(std::move(key), [&](const std::shared_ptr<answer_store::entry>& place) {
        if (!place->run && (!place->answer || place->answer.get() == &old)) {
            run = std::make_shared<shared_run>(cache, place, asking);
            run->begin_as_renewal(run_options_of(asking), old);
            place->run = run.get();
        }
    });
    if (run) {
        cache.renewals.add();
        run->start();
    }
}

response answer_hit(cached_route& cache, const shared_answer& kept, const exchange& asking) {
    cache.count(cache_result::hit, kept.cost);
    return aged_copy(cache, kept, asking, "sluice; hit; ttl=");
}

/// False if there is no fresh answer.
bool try_hit(cached_route& cache, answer_key& key, exchange& asking) {
    const answer_ptr kept = cache.store.find(key);
    const async::time_point now = asking.loop().recent_now();
    if (!kept || !cache.is_fresh(*kept, now)) {
        return false;
    }
    if (cache.is_due_for_renewal(*kept, now)) {
        if (!asking.endpoint.retain_with_context()) {
            return true;
        }
        renew(cache, std::move(key), *kept, asking);
    }
    asking.respond(answer_hit(cache, *kept, asking));
    return true;
}

/// One request's wait for a run.
class cache_miss {
public:
    cache_miss(cached_route& cache, exchange& asking)
        : cache_{&cache}, exchange_{&asking}, options_{run_options_of(asking)} {}

    task<response> answer(answer_key key) {
        join(std::move(key));
        if (!run_) {  // Another thread has just kept an answer.
            co_return answer_hit(*cache_, *old_, *exchange_);
        }
        co_await wait();
        if (waiter_->has_ended && !waiter_->answer && !is_starter_) {  // It was for another request alone.
            waiter_.emplace(options_);
            begin_run(nullptr);
            co_await wait();
        }
        co_return waiter_->has_ended ? answer_of_run() : answer_at_deadline();
    }

private:
    [[nodiscard]] async::time_point now() const noexcept { return exchange_->loop().recent_now(); }
    [[nodiscard]] bool may_use_old(async::time_point when) const noexcept {
        return old_ && when - old_->made_at < cache_->lifetime();
    }

    void join(answer_key key) {
        waiter_.emplace(options_);
        cache_->store.update(std::move(key), [this](const std::shared_ptr<answer_store::entry>& place) {
            old_ = place->answer;
            if (old_ && cache_->is_fresh(*old_, now())) {
                return;
            }
            if (place->run && place->run->try_join(*waiter_, now())) {
                run_ = place->run->shared_from_this();
            } else {
                begin_run(place);
                place->run = run_.get();
            }
        });
    }

    void begin_run(std::shared_ptr<answer_store::entry> place) {
        run_ = std::make_shared<shared_run>(*cache_, std::move(place), *exchange_);
        run_->begin_for(*waiter_, may_use_old(now()));
        is_starter_ = true;
    }

    /// An old answer is of use only if it arrives before the deadline.
    [[nodiscard]] async::time_point end_of_patience() const noexcept {
        constexpr std::chrono::milliseconds max_margin{100};
        if (options_.deadline == no_deadline) {
            return no_deadline;
        }
        const async::time_point early =
            options_.deadline -
            std::min<async::duration>((options_.deadline - exchange_->arrival) / 5, max_margin);
        return may_use_old(early) ? early : options_.deadline;
    }

    task<> wait() {
        timeline& times = exchange_->request.context.times;
        const async::time_point began = now();
        times.mark(moment::queued, began);
        async::timer patience{exchange_->loop(), [this] { waiter_->woken.notify(); }};
        const async::time_point until = end_of_patience();
        try {
            if (is_starter_) {
                run_->start();
            }
            if (until != no_deadline) {
                patience.expire_at(until);
            }
            exchange_->endpoint.waits_for = run_.get();
            co_await waiter_->woken.wait();
        } catch (...) {
            exchange_->endpoint.waits_for = nullptr;
            run_->leave(*waiter_, event_of(exchange_->request.stop_reason()));
            throw;
        }
        exchange_->endpoint.waits_for = nullptr;
        takes_old_ = until < options_.deadline;
        takes_old_ ? run_->leave_with(*waiter_, *old_) : run_->leave(*waiter_, stop_event::deadline);
        if (waiter_->started) {
            times.mark(moment::started, std::max(began, *waiter_->started));
            times.mark(moment::finished, now());
        }
        if (!is_starter_) {  // A crowd wakes all at once.
            co_await bulk_queue::slice{*exchange_->request.bulk};
        }
    }

    [[nodiscard]] static stop_event event_of(stop_reason reason) noexcept {
        if (reason == stop_reason::client_gone) {
            return stop_event::job_abandoned;
        }
        return reason == stop_reason::shutdown ? stop_event::grace_expired : stop_event::deadline;
    }

    [[nodiscard]] response answer_of_run() {
        const answer_ptr& made = waiter_->answer;
        const status code = made ? made->original.code() : waiter_->own_answer->code();
        if (code >= status::internal_server_error && may_use_old(now())) {
            return stale_answer(code);
        }
        const bool has_saved = !is_starter_ && code < status::internal_server_error;
        cache_->count(is_starter_ ? cache_result::miss : cache_result::shared,
                      has_saved ? made->cost : async::duration{});
        const std::string text =
            fmt::format("sluice; fwd={}{}{}", old_ ? "stale" : "miss", waiter_->is_kept ? "; stored" : "",
                        is_starter_ ? "" : "; collapsed");
        return made ? made->copy_for(exchange_->request, text)
                    : std::move(waiter_->own_answer->add_header("Cache-Status", text));
    }

    [[nodiscard]] response answer_at_deadline() {
        if (takes_old_) {
            return stale_answer(status::gateway_timeout);
        }
        cache_->count(is_starter_ ? cache_result::miss : cache_result::shared);
        return waiter_->started
                   ? stopped_answer(status::gateway_timeout)
                   : refusal_answer(
                         refusal_reason::expired,
                         fmt::format("the executor '{}' has not begun the work by the request's deadline",
                                     exchange_->matched()->executor->name()),
                         load_of(*exchange_->matched()->executor).backlog);
    }

    [[nodiscard]] response stale_answer(status instead_of) const {
        cache_->count(cache_result::stale);
        return aged_copy(*cache_, *old_, *exchange_,
                         fmt::format("sluice; fwd=stale; fwd-status={}; ttl=", static_cast<int>(instead_of)));
    }

    cached_route* cache_;
    exchange* exchange_;
    run_options options_;
    answer_ptr old_;  // As it was when the request came.
    std::shared_ptr<shared_run> run_;
    std::optional<shared_run::waiter> waiter_;
    bool is_starter_ = false;
    bool takes_old_ = false;
};

task<answer_key> key_for_large_request(const cached_route& cache, exchange& asking) {
    request_data& req = asking.request;
    light_workers& light_pools = asking.owner().served().light_pools;
    std::optional<answer_key> key;
    step_body read = [&](const std::stop_token&) { key = cache.key_for(req, nullptr); };
    task<> reading = light_pools.run_bulk(req.body().size() >= large_body_bytes, light_workers::work::reading,
                                          req, std::move(read));
    co_await std::move(reading);
    co_return std::move(*key);
}

/// Without a `key`, it makes that first.
task<> answer_later(cached_route& cache, std::optional<answer_key> key, exchange_ref asking) {
    response answer;
    try {
        if (!key) {
            key = co_await key_for_large_request(cache, *asking);
            if (asking->is_answered() || try_hit(cache, *key, *asking)) {
                co_return;
            }
        }
        if (asking->request.context.cancel.is_stopped(stop_scope::steps)) {
            asking->stop(stop_event::job_abandoned);
            co_return;
        }
        cache_miss miss{cache, *asking};
        task<response> waiting = miss.answer(std::move(*key));
        answer = co_await std::move(waiting);
    } catch (...) {
        answer = answer_for_failed_wait(*asking);
    }
    asking->respond(std::move(answer));
}

}  // namespace

void serve_from_cache(cached_route& cache, exchange& asking) {
    const exchange_ref alive{&asking};
    std::optional<answer_key> key;
    if (asking.request.body().size() <= negligible_bytes) {
        try {
            key = cache.key_for(asking.request, &asking.owner());
        } catch (...) {
            asking.respond(asking.answer_for_exception());
            return;
        }
        if (try_hit(cache, *key, asking)) {
            return;
        }
    }
    if (asking.endpoint.retain_with_context()) {
        asking.start_task(answer_later(cache, std::move(key), alive), asking.own_waits, stop_scope::handler);
    }
}

}  // namespace sluice::detail
