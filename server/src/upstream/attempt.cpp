#include "upstream/attempt.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/executor/detail/blocking.hpp>
#include <sluice/executor/detail/step_stop_link.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/middleware/ids.hpp"
#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

concurrency_limiter::ending ending_of(const attempt_outcome& outcome) noexcept {
    using enum concurrency_limiter::ending;
    if (outcome.code) {
        return static_cast<int>(*outcome.code) < 400 ? answered : failed;
    }
    return !outcome.failure || outcome.failure == upstream_failure::timed_out ? lost : failed;
}

std::string_view why_refused(job_outcome outcome) noexcept {
    switch (outcome) {
        case job_outcome::too_late:
        case job_outcome::expired:
        case job_outcome::impatient:
            return "its connections are too busy to finish the call in time (max_connections)";
        case job_outcome::shed:
            return "it is overloaded, or too many calls are waiting (max_queue)";
        default:
            return "too many calls are waiting (max_queue)";
    }
}

}  // namespace

attempt::attempt(const call_plan& plan, int number)
    : plan_{&plan},
      number_{number},
      queued_{plan.now()},
      span_id_{plan.context.has_spans ? random_id(16) : ""} {}

task<> attempt::run(response& answer) {
    const counted holder{plan_->target->held_workers, plan_->context.blocks_worker};
    if (plan_->context.request) {
        plan_->context.request->times.add_unfinished(*this);
    }
    try {
        admit(holder.has_others());
        if (!slot_) {
            co_await wait_for_slot();
        }
        const async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
        if (inherited.stop.stop_requested()) {
            throw cancelled{};
        }
        send();
        co_await transfer_->read_answer(answer, plan_->deadline);
        record({.code = answer.code()});
    } catch (const upstream_error& error) {
        throw on_failure(error);
    } catch (const cancelled&) {
        if (sent_ && plan_->now() >= plan_->deadline) {  // The request's own timer was only quicker.
            throw on_failure({upstream_failure::timed_out, {}});
        }
        record({.is_overdue = sent_ && !is_streamed() &&
                              plan_->now() - *sent_ >= plan_->target->health.overdue_after(plan_->kind)});
        throw;
    } catch (...) {
        record({});
        throw;
    }
}

bool attempt::is_streamed() const noexcept {
    return plan_->streams_answer || outgoing_access::source(plan_->asked);
}

/// Whether this upstream has already done work for the request, which a refusal would waste.
bool attempt::continues_request() const {
    return plan_->context.request &&
           std::ranges::any_of(plan_->context.request->times.activities(activity::kind::call),
                               [this](const activity* each) {
                                   return !each->has_failed && each->name == plan_->target->name;
                               });
}

void attempt::admit(bool others_hold_workers) {
    upstream_state& target = *plan_->target;
    if (queued_ >= plan_->deadline) {
        throw upstream_error{upstream_failure::timed_out, "the deadline had passed"};
    }
    if (target.health.is_circuit_open() &&
        !target.health.admits(plan_->source(), queued_, others_hold_workers)) {
        throw upstream_error{upstream_failure::refused, "it has stopped answering"};
    }
    if (plan_->streams_answer && !stream_share_.emplace(target.streams, plan_->context.jobs.client,
                                                        plan_->settings->max_connections)) {
        throw upstream_error{upstream_failure::refused, "too many streams are open (max_connections)"};
    }
    if (!is_streamed()) {
        target.on_call(queued_);
    }
    slot_ = target.slots.take_if_plenty();
}

/// It also looks, now and then, for a call that must make way for it.
task<> attempt::wait_for_slot() {
    constexpr std::chrono::milliseconds look_interval{250};
    upstream_state& target = *plan_->target;
    const auto try_preempt = [&] {
        if (target.is_full() &&
            target.overdue.preempt_for(&target, plan_->source(),
                                       std::max<std::size_t>(plan_->settings->max_connections / 4, 1),
                                       plan_->now())) {
            slot_ = target.slots.take_anyway();
        }
        return slot_.has_value();
    };
    is_slot_scarce_ = true;
    if (try_preempt()) {
        co_return;
    }
    std::stop_source waiting;
    async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    const step_stop_link link{inherited, nullptr, waiting};
    if (blocked_workers()) {
        track(queued_);
    }
    std::optional<async::timer> next_look;
    const auto look = [&] {
        has_yielded_worker_ = listing_ && is_worker_wanted();
        has_yielded_worker_ || try_preempt() ? void(waiting.request_stop())
                                             : next_look->expire_after(look_interval);
    };
    next_look.emplace(plan_->thread->context(), look).expire_after(look_interval);

    const job_options& inherits = plan_->context.jobs;
    task<std::variant<slot_pool::slot, job_refusal>> queued =
        target.slots.try_acquire({.kind = {.route = inherits.kind.route, .step = plan_->kind},
                                  .level = inherits.level,
                                  .client = inherits.client,
                                  .weight = inherits.weight,
                                  .bytes = plan_->asked.body().size(),
                                  .arrival = queued_,
                                  .timeout = plan_->deadline - queued_,
                                  .client_is_waiting = inherits.client_is_waiting,
                                  .continues = continues_request(),
                                  .max_queue = inherits.max_queue},
                                 [this] { return why_withdrawn(plan_->context.request); });
    try {
        std::variant<slot_pool::slot, job_refusal> outcome = co_await std::move(queued);
        if (slot_pool::slot* const granted = std::get_if<slot_pool::slot>(&outcome)) {
            slot_ = std::move(*granted);
        } else if (!slot_) {
            throw upstream_error{upstream_failure::refused,
                                 std::string{why_refused(std::get<job_refusal>(outcome).outcome)}};
        }
    } catch (const cancelled&) {
        if (!slot_ && !has_yielded_worker_) {
            throw;
        }
    }
    listing_.reset();
    if (has_yielded_worker_) {
        throw upstream_error{upstream_failure::refused,
                             "its connections are busy, and others need the worker (max_connections)"};
    }
}

void attempt::send() {
    streaming_.emplace(plan_->target->streaming, is_streamed());
    sent_ = plan_->now();
    add_fields();
    transfer_ = plan_->target->start_transfer({plan_->thread,
                                               &plan_->settings,
                                               &plan_->asked,
                                               plan_->redirected.get(),
                                               {fields_.data(), fields_.size()},
                                               plan_->streams_answer});
    track_if_scarce();
}

/// Of fields with the same name, the call's own wins, and then the one from the settings.
void attempt::add_fields() {
    const auto add = [this](std::string_view name, std::string_view value) {
        if (std::ranges::none_of(
                fields_, [name](const field& each) { return equals_ignoring_case(each.name, name); })) {
            fields_.push_back({name, value});
        }
    };
    for (const auto& [name, value] : outgoing_access::fields(plan_->asked)) {
        fields_.push_back({name, value});
    }
    if (const auto type = plan_->asked.header("Content-Type")) {
        add("Content-Type", *type);
    }
    if (!plan_->redirected) {
        const auto own = static_cast<std::ptrdiff_t>(fields_.size());
        for (const auto& configured : plan_->settings->fields) {
            const auto replaces_it = [&](const field& each) {
                return equals_ignoring_case(each.name, configured.first);
            };
            if (!is_hop_by_hop(configured.first) &&
                std::none_of(fields_.begin(), fields_.begin() + own, replaces_it)) {
                fields_.push_back({configured.first, configured.second});
            }
        }
    }
    const call_context& context = plan_->context;
    if (!context.request_id.name.empty()) {
        add(context.request_id.name, context.request_id.value);
    }
    if (context.trace) {
        add("traceparent", traceparent_.emplace(*context.trace, span_id_).view());
    }
    if (context.trace && !context.trace->state.empty()) {
        add("tracestate", context.trace->state);
    }
    const std::string_view accepted = outgoing_access::accepted_type(plan_->asked);
    add("Accept", accepted.empty() ? "*/*" : accepted);
    add("Accept-Encoding", "identity");
    const auto milliseconds = (plan_->deadline - *sent_) / std::chrono::milliseconds{1};
    add("x-envoy-expected-rq-timeout-ms",
        time_left_ = std::to_string(std::max<std::int64_t>(milliseconds, 1)));
}

/// A background job has workers of its own.
const executor* attempt::blocked_workers() const noexcept {
    return plan_->context.jobs.is_background ? nullptr : plan_->context.blocked_executor;
}

async::time_point attempt::track(async::time_point since) {
    const async::time_point overdue_at = since + plan_->target->health.overdue_after(plan_->kind);
    listing_.emplace(plan_->target->overdue,
                     overdue_calls::call{plan_->target, plan_->source(), overdue_at, transfer_.get(),
                                         blocked_workers(), plan_->context.scope});
    return overdue_at;
}

/// An upload takes as long as its producer likes.
void attempt::track_if_scarce() {
    if ((!is_slot_scarce_ && !blocked_workers()) || outgoing_access::source(plan_->asked)) {
        return;
    }
    const async::time_point overdue_at = track(*sent_);
    if (blocked_workers()) {
        worker_watch_.emplace(plan_->thread->context(), [this] { yield_worker_if_wanted(); })
            .expire_at(overdue_at);
    }
}

/// Overdue calls keep half of an executor's workers, and the rest only while no other route needs one.
bool attempt::is_worker_wanted() const {
    const executor& workers = *blocked_workers();
    return listing_->exceeds_worker_quota(std::max<std::size_t>(worker_count(workers) / 2, 1),
                                          plan_->now()) &&
           has_other_route_waiting(workers, plan_->context.jobs.kind.route);
}

void attempt::yield_worker_if_wanted() {
    has_yielded_worker_ = is_worker_wanted();
    has_yielded_worker_ ? transfer_->cut_short() : worker_watch_->expire_after(std::chrono::milliseconds{25});
}

upstream_error attempt::on_failure(const upstream_error& error) {
    record({.failure = error.why()});
    if (error.why() != upstream_failure::timed_out || !transfer_) {
        return plan_->failure(error.why(), error.what());
    }
    // A client can send a short deadline or a slow upload, and must not make the upstream count as silent.
    constexpr std::chrono::milliseconds min_wait_for_outage{500};
    const async::duration half_of_timeout = plan_->settings->timeout / 2;
    const async::duration enough = plan_->context.has_callers_deadline
                                       ? half_of_timeout
                                       : std::min<async::duration>(half_of_timeout, min_wait_for_outage);
    const async::time_point now = plan_->now();
    if ((has_yielded_worker_ || (now - *sent_ >= enough && !transfer_->was_cut_short())) &&
        !outgoing_access::source(plan_->asked) && !plan_->redirected) {
        plan_->target->health.on_timeout(plan_->source(), *sent_, now, has_yielded_worker_);
    }
    const std::string_view needed = has_yielded_worker_ ? "worker" : "connection (max_connections)";
    return plan_->failure(
        error.why(),
        fmt::format("there was no whole answer within {} ms{}", (now - *sent_) / std::chrono::milliseconds{1},
                    transfer_->was_cut_short() ? fmt::format(", and others needed its {}", needed) : ""));
}

task<std::optional<std::string>> attempt::read_piece() {
    try {
        co_return co_await transfer_->read_piece(plan_->now() + plan_->timeout);
    } catch (const upstream_error& error) {
        record_for_route({.failure = error.why()});
        throw plan_->failure(error.why(), error.what());
    }
}

activity attempt::so_far(async::time_point now) const {
    return {.type = activity::kind::call,
            .name = plan_->target->name,
            .start = queued_,
            .end = now,
            .waited = sent_.value_or(now) - queued_};
}

void attempt::record(const attempt_outcome& outcome) {
    const async::time_point now = plan_->now();
    unlink();
    worker_watch_.reset();
    listing_.reset();
    if (slot_ && !outcome.code && !outcome.failure) {
        slot_->abandon(why_withdrawn(plan_->context.request));
    }
    if (transfer_ && transfer_->has_head() && !plan_->redirected) {
        plan_->target->health.on_answer(now);
    }
    plan_->target->meter.record(outcome);
    if (sent_) {
        plan_->target->meter.record_times(*sent_ - queued_, now - *sent_);
    }
    if (sent_ && !is_streamed()) {
        plan_->target->on_end(*sent_, now, ending_of(outcome));
    }
    if (!plan_->context.request) {
        return;
    }
    if (outcome.failure || outcome.is_overdue || outcome.code >= status::internal_server_error) {
        record_for_route(outcome);
    }
    activity done = so_far(now);
    done.has_failed = outcome.failure || (outcome.code && static_cast<int>(*outcome.code) >= 400);
    if (plan_->context.has_spans) {
        describe_span(done, outcome);
    }
    plan_->context.request->times.add(std::move(done));
}

void attempt::record_for_route(const attempt_outcome& outcome) const {
    plan_->target->meter.record_failure(plan_->context.route, outcome);
}

void attempt::describe_span(activity& done, const attempt_outcome& outcome) const {
    const http_url& url = plan_->server();
    std::string_view pattern = outgoing_access::pattern(plan_->asked);
    std::string_view target = plan_->asked.target();
    done.span_id = span_id_;
    done.span_name = call_name{plan_->asked}.text();
    done.attributes = {{"http.request.method", std::string{plan_->asked.method()}},
                       {"url.full", url.origin + std::string{cut(target, '?')}},
                       {"url.template", std::string{cut(pattern, '?')}},
                       {"server.address", url.host},
                       {"server.port", std::int64_t{url.port}},
                       {"peer.service", plan_->target->name}};
    if (number_ > 0) {
        done.attributes.emplace_back("http.request.resend_count", std::int64_t{number_});
    }
    if (outcome.code) {
        done.attributes.emplace_back("http.response.status_code", static_cast<std::int64_t>(*outcome.code));
    }
    if (done.has_failed) {
        done.attributes.emplace_back("error.type", outcome.code
                                                       ? std::to_string(static_cast<int>(*outcome.code))
                                                       : std::string{outcome.name()});
    }
}

}  // namespace sluice::detail
