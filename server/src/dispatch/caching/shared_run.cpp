#include "dispatch/caching/shared_run.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "http/date.hpp"

namespace sluice::detail {

namespace {

/// A run takes new waiters for this many of their timeouts. One that hangs must not hold its key for ever.
constexpr int timeouts_until_stuck = 2;

/// It depends on the bytes alone, so that every frontend and every run gives the same.
task<std::string> tag_for(const response& answer, bulk_queue& bulk) {
    constexpr std::size_t slice_bytes = 524'288;
    constexpr std::hash<std::string_view> hash_of;
    const std::string_view body = answer.body();
    std::size_t hash = hash_of(answer.header("Content-Type").value_or(""));
    for (std::size_t offset = 0; offset < body.size(); offset += slice_bytes) {
        if (offset > 0) {
            co_await bulk_queue::slice{bulk};
        }
        hash = hash * 0x9E3779B97F4A7C15U + hash_of(body.substr(offset, slice_bytes));
    }
    co_return fmt::format("\"{:x}-{:x}\"", body.size(), hash);
}

validators validators_of(const response& answer) {
    const std::string_view tag = answer.header("ETag").value_or("");
    return {std::string{tag.substr(tag.starts_with("W/") ? 2 : 0)},
            parse_http_date(answer.header("Last-Modified").value_or(""))};
}

}  // namespace

shared_run::shared_run(cached_route& cache, std::shared_ptr<answer_store::entry> place,
                       exchange& starter) noexcept
    : cache_{&cache},
      place_{std::move(place)},
      loop_{&starter.loop()},
      starter_{&starter},
      submitted_at_{loop_->recent_now()} {}

void shared_run::begin_for(waiter& first, bool replaces_old) {
    waiters_.push_back(first);
    first_ = &first;
    wanted_ = first.wanted_options;
    if (replaces_old) {  // A caller in a hurry gets the old answer, and must not keep a new one from being
                         // made.
        wanted_.deadline = deadline_after(submitted_at_, first.wanted_options.timeout);
    }
}

void shared_run::begin_as_renewal(const run_options& wanted_options, const shared_answer& old) {
    want_for_cache(wanted_options, old);
    wanted_ = {wanted_options.options, wanted_options.timeout, wanted_for_cache_until_};
    wanted_.options.level = std::min(wanted_options.options.level, priority::low);
    wanted_.options.client_is_waiting = false;
}

void shared_run::want_for_cache(const run_options& wanted_options, const shared_answer& old) noexcept {
    const async::duration without_timeout = std::max<async::duration>(std::chrono::minutes{1}, 10 * old.cost);
    wanted_for_cache_until_ = submitted_at_ + (wanted_options.timeout > async::duration{}
                                                   ? timeouts_until_stuck * wanted_options.timeout
                                                   : without_timeout);
}

void shared_run::start() {
    run(shared_from_this(), starter_).start_here();
}

bool shared_run::try_join(waiter& newcomer, async::time_point now) {
    const run_options& wanted_options = newcomer.wanted_options;
    const std::scoped_lock lock{mutex_};
    if (is_over_ || stopped_for_ ||
        now >= deadline_after(submitted_at_, timeouts_until_stuck * wanted_options.timeout)) {
        return false;
    }
    waiters_.push_back(newcomer);
    if (wanted_options.options.level > wanted_.options.level || wanted_options.deadline > wanted_.deadline) {
        if (wanted_options.options.level > wanted_.options.level) {
            wanted_.options = wanted_options.options;
        }
        wanted_.deadline = std::max(wanted_.deadline, wanted_options.deadline);
        review_soon();
    }
    return true;
}

std::optional<async::time_point> shared_run::start_time() noexcept {
    const std::scoped_lock lock{mutex_};
    return exchange_ ? exchange_->request.context.times.time_of(moment::started) : std::nullopt;
}

void shared_run::unlink(waiter& leaving) noexcept {
    waiters_.erase(waiters_.iterator_to(leaving));
    first_ = first_ == &leaving ? nullptr : first_;
    leaving.started = exchange_ ? exchange_->request.context.times.time_of(moment::started) : std::nullopt;
}

void shared_run::leave(waiter& leaving, stop_event why) {
    const std::scoped_lock lock{mutex_};
    if (leaving.has_ended) {
        return;
    }
    unlink(leaving);
    if (waiters_.empty()) {
        stopped_for_ = wanted_for_cache_until_ > loop_->now() ? stopped_for_ : why;
        review_soon();
    }
}

void shared_run::leave_with(waiter& leaving, const shared_answer& old) {
    if (const std::scoped_lock lock{mutex_}; place_) {
        want_for_cache(leaving.wanted_options, old);
        wanted_.deadline = std::max(wanted_.deadline, wanted_for_cache_until_);
    }
    leave(leaving, stop_event::deadline);
}

/// The loop lives for as long as the run is not over.
void shared_run::review_soon() {
    if (!is_over_ && !std::exchange(is_review_due_, true)) {
        loop_->post([self = shared_from_this()] { self->review(); });
    }
}

void shared_run::review() {
    std::unique_lock lock{mutex_};
    is_review_due_ = false;
    if (is_over_) {
        return;
    }
    const async::time_point now = loop_->refresh_now();
    if (waiters_.empty() && !stopped_for_) {
        if (exchange_->owner().draining().stop_requested()) {
            stopped_for_ = stop_event::grace_expired;
        } else if (now >= wanted_for_cache_until_) {
            stopped_for_ = stop_event::deadline;
        } else {
            orphan_timer_->expire_at(wanted_for_cache_until_);
        }
    }
    const std::optional<stop_event> stop = stopped_for_;
    const run_options wanted = wanted_;
    lock.unlock();

    if (exchange_->is_answered()) {
        return;
    }
    if (stop) {
        exchange_->stop(*stop);
    } else if (wanted.options.level > submitted_.options.level && !exchange_->endpoint.has_begun()) {
        is_restarting_ = true;  // A queue cannot move a job.
        exchange_->stop(stop_event::deadline);
    } else {
        request_context& context = exchange_->request.context;
        context.min_level = wanted.options.level;
        context.deadline = wanted.deadline;
    }
}

task<> shared_run::run(std::shared_ptr<shared_run>, exchange_ref starter) {
    orphan_timer_.emplace(*loop_, [this] { review(); });
    std::shared_ptr<const shared_answer> made;
    try {
        const std::stop_callback on_drain{starter->owner().draining(), [this] {
                                              const std::scoped_lock lock{mutex_};
                                              review_soon();
                                          }};
        do {
            submit(*starter);
            co_await answered_.wait();
        } while (should_try_again(*answer_));
        if (!is_personal(*answer_)) {
            made = co_await make_shareable(std::move(*answer_));
        }
    } catch (...) {
        answer_ = starter->answer_for_exception();
    }
    finish(*starter, made);
}

void shared_run::submit(exchange& starter) {
    if (exchange_ && !exchange_->endpoint.has_begun()) {
        exchange_->endpoint.leave_flight();
    }
    exchange_handle other = starter.owner().open();
    const async::time_point now = loop_->recent_now();
    {
        const std::scoped_lock lock{mutex_};
        exchange_.swap(other);
        submitted_ = wanted_;
        submitted_at_ = now;
        if (waiters_.empty()) {
            review_soon();
        }
    }
    is_restarting_ = false;
    // The executor judges it by the present deadline. It is killed only at one that no waiter can outlast.
    job_options options = submitted_.options;
    options.is_shared = true;
    options.timeout = options.caller_timeout = async::duration{};
    if (submitted_.deadline != no_deadline) {
        options.caller_timeout = std::max(submitted_.deadline - now, async::duration{1});
    }
    if (submitted_.deadline != no_deadline && submitted_.timeout > async::duration{}) {
        options.timeout = std::max(*options.caller_timeout, (timeouts_until_stuck + 1) * submitted_.timeout);
    }
    exchange_->begin_shared(*this, starter, options);
}

void shared_run::receive(response&& answer) {
    answer_ = std::move(answer);
    answered_.notify();
}

/// A refusal, or the end of its time, does not hold for a waiter with other terms.
bool shared_run::should_try_again(response& failure) {
    constexpr int max_retries = 4;
    const refusal_reason reason = response_access::refusal(failure).reason;
    const bool is_refused =
        reason != refusal_reason::none && !exchange_->request.context.times.time_of(moment::started);
    const bool is_late =
        reason == refusal_reason::deadline || reason == refusal_reason::expired ||
        (failure.code() >= status::internal_server_error && loop_->recent_now() >= submitted_.deadline);
    const auto may_fare_better = [&](const waiter& each) {
        const job_options& asked = each.wanted_options.options;
        return (is_late && each.wanted_options.deadline > submitted_.deadline) ||
               (is_refused &&
                (asked.level > submitted_.options.level || asked.client != submitted_.options.client));
    };
    const std::scoped_lock lock{mutex_};
    if (stopped_for_ || is_restarting_) {
        return !stopped_for_;
    }
    const auto better = std::find_if(waiters_.rbegin(), waiters_.rend(), may_fare_better);
    if (better == waiters_.rend() || ++retries_ > max_retries) {
        return false;
    }
    const priority level = std::exchange(wanted_.options, better->wanted_options.options).level;
    wanted_.options.level = level;
    return true;
}

task<std::shared_ptr<const shared_answer>> shared_run::make_shareable(response made) {
    const job_run times = exchange_->endpoint.heavy_run();
    const auto members = static_cast<async::duration::rep>(std::max<std::size_t>(times.batch_size, 1));
    const auto shared = std::make_shared<shared_answer>();
    shared->made_at = loop_->recent_now();
    shared->cost = (times.finished - times.started) / members;
    if (place_ && cache_->lifetime() > async::duration{} && may_be_kept(made) &&
        cache_->still_has_key(exchange_->request, place_->key)) {
        if (!made.header("ETag")) {
            const std::string tag = co_await tag_for(made, exchange_->owner().bulk());
            add_valid_field(made, "ETag", tag);
        }
        made.remove_header("Age");
        shared->version = validators_of(made);
    }
    const auto body = std::make_shared<shared_body>(std::move(response_access::body(made)));
    if (shared->version) {
        if (body->text.capacity() > body->text.size() / 8 * 9) {
            body->text.shrink_to_fit();
        }
        body->on_growth = [store = &cache_->store, place = std::weak_ptr{place_},
                           answer = shared.get()](std::size_t bytes) {
            if (const auto kept = place.lock()) {
                store->grow(*kept, answer, bytes);
            }
        };
    }
    response_access::share(made, body);
    shared->original = std::move(made);
    co_return shared;
}

void shared_run::finish(exchange& starter, const std::shared_ptr<const shared_answer>& made) {
    bool is_kept = false;
    if (place_) {
        const status code = made ? made->original.code() : answer_->code();
        const bool has_failed = code >= status::internal_server_error || code == client_closed_request;
        is_kept = cache_->store.settle(
            *place_, *this, has_failed ? std::nullopt : std::optional{made && made->version ? made : nullptr},
            cache_->lifetime());
    }
    orphan_timer_.reset();
    exchange_handle ended;
    std::optional<response> own = std::exchange(answer_, std::nullopt);
    const std::scoped_lock lock{mutex_};
    is_over_ = true;
    if (first_ && !made) {
        if (own->is_streamed()) {
            starter.adopt(*exchange_);
        }
        first_->own_answer = std::move(own);
    }
    while (!waiters_.empty()) {
        waiter& next = waiters_.front();
        unlink(next);
        next.has_ended = true;
        next.answer = made;
        next.is_kept = is_kept;
        next.woken.notify();
    }
    ended.swap(exchange_);
}

}  // namespace sluice::detail
