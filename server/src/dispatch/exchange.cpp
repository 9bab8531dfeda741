#include "dispatch/exchange.hpp"

#include <cassert>

#include <sluice/async/detail/resume_on.hpp>

#include "dispatch/blocking_watch.hpp"
#include "dispatch/file_admission.hpp"
#include "dispatch/job_options.hpp"
#include "plumbing/read_batch.hpp"

namespace sluice::detail {

namespace {

task<> run_while_alive(task<> work, exchange_ref owner) {
    task<> ends_before_the_exchange = std::move(work);
    co_await std::move(ends_before_the_exchange);
    co_await async::detail::resume_on{owner->loop()};
}

}  // namespace

exchange::exchange(dispatcher& owner) noexcept
    : memory_account{owner.ledger()}, endpoint{*this, owner}, owner_{&owner} {
    request.bounds = &owner.served().bounds;
    request.memory = this;
    request.bulk = &owner.bulk();
    request.disk = &owner.served().disk;
    request.reloads = &owner.served().reloads;
    request.context.origin = &owner.context();
    request.context.owner = this;
}

void exchange::begin(response_encoder& encoder, std::optional<std::uint64_t> body_length) {
    advance_to(request_phase::middleware);
    encoder_ = &encoder;
    mark_arrival();
    body.expect(body_length);
    const router& routes = owner_->served().routes;
    matched_ = routes.find(request.method_name, request.encoded_path, request.encoded_params,
                           request.peer->listener);
    request.matched_pattern = matched_ ? &matched_->pattern : nullptr;
    const layer_list& layers =
        matched_ ? matched_->layers
                 : routes.layers_near(request.header("Access-Control-Request-Method").value_or(""),
                                      request.encoded_path);
    if (request_tracer* const tracer = owner_->served().tracer) [[unlikely]] {
        keep_request();
        tracer->on_begin(*this);
    }
    if (layers.empty()) {
        enter_endpoint();
    } else if (matched_ && must_wait_before(light_admission::stage::middleware)) [[unlikely]] {
        start_task(owner_->admission().admit(this, [this] { start_middleware(matched_->layers); }), own_waits,
                   stop_scope::handler);
    } else {
        start_middleware(layers);
    }
}

void exchange::begin_routed(response_encoder& encoder, const route& chosen, std::uint64_t body_length) {
    advance_to(request_phase::middleware);
    encoder_ = &encoder;
    mark_arrival();
    body.expect(body_length);
    matched_ = &chosen;
    request.matched_pattern = &chosen.pattern;
    if (response_watcher* const watcher = owner_->served().watcher; watcher && request.stored_job) {
        watcher->on_background_job(*this);
    }
    enter_endpoint();
}

void exchange::begin_shared(answer_receiver& receiver, exchange& lender, const job_options& options) {
    advance_to(request_phase::middleware);
    receiver_ = &receiver;
    partner_ = &lender;
    mark_arrival();
    matched_ = lender.matched_;
    request.borrow(lender.request);
    retain();
    body.expect(0);
    endpoint.preset_job_options(options);
    enter_endpoint();
}

void exchange::adopt(exchange& run) noexcept {
    partner_ = &run;
    run.request.content.clear();
    run.partner_.reset();
}

void exchange::hand_to_receiver(response&& answer) {
    advance_to(request_phase::sending);
    sent_status_ = answer.code();
    if (response_watcher* const watcher = owner_->served().watcher) {
        watcher->on_response(*this, answer, loop().recent_now());
    }
    finish();
    receiver_->receive(std::move(answer));
}

void exchange::mark_arrival() noexcept {
    arrival = loop().recent_now();
    request.context.times.begin(arrival);
}

void exchange::enter_endpoint() {
    assert(phase_ == request_phase::middleware);
    has_passed_middleware_ = true;
    if (middleware_ && matched_) {
        const async::time_point now = loop().refresh_now();
        owner_->admission().learn(
            *matched_, light_admission::stage::middleware,
            std::exchange(loop_time_, {}) + (is_on_loop_ ? now - on_loop_since_ : async::duration{}));
        on_loop_since_ = now;
    }
    if (!endpoint.admit()) {
        return;
    }
    if (body.is_empty()) {
        run_endpoint();
    } else {
        advance_to(request_phase::reading_body);
        body.start();
    }
}

void exchange::run_endpoint() {
    advance_to(request_phase::running);
    endpoint.start();
}

void exchange::on_body_read_early() {
    if (middleware_) {
        middleware_->on_body_read();
    }
}

void exchange::respond(async::time_point now, response&& answer) {
    if (is_answered() || (answer.is_streamed() && wait_for_disk(*this, answer))) {
        return;
    }
    if (receiver_) [[unlikely]] {
        hand_to_receiver(std::move(answer));
        return;
    }
    advance_to(request_phase::answered);
    if (answer.body().size() > negligible_bytes || answer.is_streamed() ||
        (matched_ && matched_->gives_large_answers.load(std::memory_order_relaxed))) {
        answer_room.find_room_for(answer);
    }
    if (response_access::refusal(answer).reason == refusal_reason::open_files && endpoint.may_have_acted()) {
        answer = cut_off_answer();
    }
    middleware_ ? middleware_->deliver(std::move(answer)) : send(now, std::move(answer));
}

void exchange::send(async::time_point now, response&& answer) {
    advance_to(request_phase::sending);
    request.context.times.mark(moment::sending, now);
    owner_->served().errors.apply_error_page(answer, request, matched_);
    sent_status_ = answer.code();
    if (!request.stored_job) {  // Its submission was the request.
        owner_->meter().record(matched_, request.method_name, answer.code(), now - arrival);
        if (has_failed()) [[unlikely]] {
            owner_->meter().record_failure(
                matched_, request.method_name,
                blame_answer(*this, answer.code(), response_access::refusal(answer).reason, now));
        }
    }
    if (response_watcher* const watcher = owner_->served().watcher;
        watcher && (is_retained_ || has_failed() || age_at(now) >= response_watcher::slow)) {
        listed_.unlink();
        watcher->on_response(*this, answer, now);
    }
    encoder_ ? sender.start(std::move(answer)) : finish({stream_outcome::cancelled});
}

void exchange::finish(const stream_summary& streamed) {
    advance_to(request_phase::done);
    request.context.times.mark(moment::done, loop().recent_now());
    for (const auto& listener : request.on_stream_end) {
        listener(streamed);
    }
}

void exchange::advance_to(request_phase next) noexcept {
    assert(async::detail::may_access(loop()));
    assert(next > phase_);
    phase_ = next;
}

void exchange::stop(stop_event event, std::optional<response> answer) {
    assert(async::detail::may_access(loop()));
    const exchange_ref alive{this};
    const stop_rule rule = rule_for(event);
    cancellation& cancel = request.context.cancel;
    cancel.set_reason(rule.reason);
    if (rule.handler) {
        endpoint.withdraw(rule.answer == client_closed_request ? withdrawal::client_left
                                                               : withdrawal::unwanted);
    }
    if (!is_answered() && (answer || rule.answer)) {
        response given = answer ? std::move(*answer) : stopped_answer(*rule.answer);
        const bool invites_repeat = given.code() == status::service_unavailable && endpoint.may_have_acted();
        respond(invites_repeat ? cut_off_answer() : std::move(given));
    }
    if (rule.handler) {
        cancel.stop(stop_scope::handler);
    }
    if (rule.steps) {
        cancel.stop(stop_scope::steps);
    }
    if (rule.delivery) {
        cancel.stop(stop_scope::delivery);
    }
    if (partner_ && !receiver_) {
        partner_->stop(event);
    }
}

void exchange::refuse(response&& why) {
    stop(phase_ == request_phase::sending ? stop_event::bad_request_late : stop_event::bad_request,
         std::move(why));
}

void exchange::fail(response_encoder& encoder, const problem& why) {
    if (phase_ == request_phase::reading_head) {
        encoder_ = &encoder;
        mark_arrival();
    }
    refuse(why);
}

void exchange::on_half_close() {
    if (endpoint.withdraw(withdrawal::client_left)) {
        stop(stop_event::job_abandoned);
    } else if (!request.context.cancel.is_stopped(stop_scope::steps)) {
        stop(stop_event::half_close);
        departure_ = std::make_unique<departure_watch>(*this);
    }
}

void exchange::on_grace_end() {
    if (phase_ != request_phase::reading_head && phase_ != request_phase::done) {
        stop(stop_event::grace_expired);
    }
}

void exchange::detach() noexcept {
    if (std::exchange(encoder_, nullptr) && phase_ != request_phase::done) {
        sender.on_detach();
        stop(owner_->is_aborting() ? stop_event::grace_expired : stop_event::connection_lost);
    }
}

void exchange::keep_request() {
    if (!std::exchange(is_kept_, true)) {
        request.keep_head();
        request.keep_peer();
        body.count_head();
    }
}

void exchange::retain() {
    if (!std::exchange(is_retained_, true)) {
        keep_request();
        request.context.jobs = {.kind = {.route = matched_ ? matched_->number : 0}};
        request.context.admission = {};
        if (owner_->served().watcher && matched_ && encoder_ && phase_ < request_phase::sending) {
            owner_->unanswered().add(listed_, *this);
        }
        // Other threads can read the handler's token, but not make it.
        static_cast<void>(request.context.cancel.token(stop_scope::handler));
    }
}

template <class Action>
void exchange::run_on_loop(Action action) {
    const exchange_ref alive{this};
    if (std::exchange(is_on_loop_, true)) {
        action();
        return;
    }
    const async::time_point began = loop().refresh_now();
    on_loop_since_ = began;
    const loop_status::serving named{owner_->shown(), matched_};
    try {
        action();
    } catch (...) {
        is_on_loop_ = false;
        throw;
    }
    is_on_loop_ = false;
    if (sent_status_ == status::switching_protocols && phase_ >= request_phase::sending) {
        return;
    }
    // Once the request is done, the same call may have gone on to serve the requests behind it.
    const std::optional<async::time_point> done = request.context.times.time_of(moment::done);
    const async::time_point ended = done ? std::max(on_loop_since_, *done) : loop().refresh_now();
    loop_time_ += ended - on_loop_since_;
    warn_if_blocking(matched_, ended - began, *owner_);
}

void exchange::start_middleware(const layer_list& layers) {
    read_batch::invalidate();
    if (middleware_.emplace(*this, layers).can_wait()) {
        middleware_->start_task();
        return;
    }
    keep_request();  // A layer may attach a view of it.
    const async::detail::log_tag_scope tagged{&request.context.trace_tag};
    run_on_loop([this] { middleware_->start_plain(); });
}

void exchange::start_task(task<> work, request_scope& scope, stop_scope cancel_with) {
    retain();
    const async::detail::log_tag_scope tagged{&request.context.trace_tag};
    run_on_loop([&] { std::move(work).start_here({request.context.cancel.token(cancel_with), &scope}); });
}

void exchange::spawn(task<> work, request_scope& scope) {
    start_task(run_while_alive(std::move(work), this), scope, stop_scope::delivery);
}

caller exchange::caller_of_request() noexcept {
    try {
        if (matched_ && has_passed_middleware_) {
            return settle_caller(*matched_, request, !body.is_empty() && phase_ != request_phase::running);
        }
    } catch (...) {  // NOLINT(bugprone-empty-catch): a route's `client` that throws names nobody
    }
    return caller{request};
}

std::uint64_t exchange::client_id() {
    if (const job_options* const preset = endpoint.preset()) {
        return preset->client;
    }
    return is_retained_ && request.context.jobs.client != 0 ? request.context.jobs.client
                                                            : caller_of_request().id;
}

void exchange::on_step_done(async::duration waited) {
    if (matched_) {
        owner_->meter().record_wait(*matched_, waited);
    }
}

void exchange::on_later_step(executor& target, bool is_unjudged, bool is_of_stream) {
    if (matched_) {
        matched_->later_steps.learn(is_unjudged ? &target : nullptr, is_of_stream);
    }
}

void exchange::resume(std::coroutine_handle<> task) {
    const async::detail::log_tag_scope tagged{&request.context.trace_tag};
    if (async::detail::is_current(loop())) {
        run_on_loop([task] { task.resume(); });
    } else {
        task.resume();
    }
}

response exchange::answer_for_exception() const noexcept {
    const async::detail::log_tag_scope tagged{&request.context.trace_tag};
    return owner_->served().errors.for_exception(request, matched_);
}

void exchange::share_while_busy(const std::shared_ptr<const void>& token) noexcept {
    if (use_count() > 1 && is_retained_) {
        busy_token_ = token;
    }
}

void exchange::learn_loop_time() noexcept {
    const async::duration took = std::exchange(loop_time_, {});
    if (!matched_) {
        return;
    }
    if (!has_passed_middleware_ && middleware_) {
        owner_->admission().learn(*matched_, light_admission::stage::middleware, took);
    } else if (!matched_->executor && request.context.times.time_of(moment::started)) {
        owner_->admission().learn(*matched_, light_admission::stage::handler, took);
    }
}

void exchange::on_last_reference() noexcept {
    assert(async::detail::may_access(loop()));
    endpoint.leave_flight();
    learn_loop_time();
    if (request_tracer* const tracer = owner_->served().tracer) [[unlikely]] {
        tracer->on_end(*this);
    }
    partner_.reset();
    owner_->recycle(*this);
}

void exchange::clear() noexcept {
    if (std::exchange(is_kept_, false)) {
        is_retained_ = false;
        listed_.unlink();
        receiver_ = nullptr;
        middleware_.reset();
        busy_token_.reset();
        body.clear();
        endpoint.clear();
        request.clear_additions();
    }
    departure_.reset();
    body.release_head();
    sender.clear();
    answer_room.clear();
    request.context.cancel.reset();
    request.clear();
    request.may_upgrade = false;
    reopen();
    matched_ = nullptr;
    endpoint.forget_job();
    has_passed_middleware_ = has_met_admission_ = is_cut_off = false;
    phase_ = request_phase::reading_head;
}

}  // namespace sluice::detail
