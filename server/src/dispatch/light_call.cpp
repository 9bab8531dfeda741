#include "dispatch/light_call.hpp"

#include <sluice/async/detail/resume_on.hpp>

#include "dispatch/blocking_watch.hpp"
#include "dispatch/exchange.hpp"

namespace sluice::detail {

light_call::light_call(exchange& owner, dispatcher& thread) noexcept
    : exchange_{&owner},
      scope_{owner.request.context, step_deadline::request},
      deadline_timer_{thread.context(), [this] { exchange_->stop(stop_event::deadline); }} {}

void light_call::start() {
    if (exchange_->must_wait_before(light_admission::stage::handler)) [[unlikely]] {
        start_task(exchange_->owner().admission().admit(exchange_, [this] { start_now(); }));
    } else {
        start_now();
    }
}

void light_call::start_now() {
    const route& matched = *exchange_->matched();
    if (matched.handler.plain && !matched.executor && !matched.placement.has_moved() && !has_large_body())
        [[likely]] {
        run_plain();
    } else {
        start_task(run_waiting(exchange_));
    }
}

bool light_call::has_large_body() const noexcept {
    const route& matched = *exchange_->matched();
    return matched.needs.read_ahead && exchange_->request.content.view().size() >= large_body_bytes &&
           !matched.executor && exchange_->owner().served().light_pools.is_enabled();
}

void light_call::start_task(task<> work) {
    if (exchange_->endpoint.retain_with_context()) {
        exchange_->start_task(std::move(work), scope_, stop_scope::handler);
    }
}

inline response light_call::call_in_place() {
    const loop_status::serving named{exchange_->owner().shown(), exchange_->matched()};
    return exchange_->matched()->placement.where() == handler_placement::place::watched
               ? call_watched(*exchange_, false)
               : exchange_->endpoint.call_plain();
}

void light_call::run_plain() {
    async::io_context& loop = exchange_->loop();
    const route& matched = *exchange_->matched();
    const async::time_point began = loop.recent_now();
    exchange_->request.context.times.mark(moment::started, began);
    allow_late_json();
    response answer = call_in_place();
    const async::time_point now = loop.refresh_now();
    record_run(began, now);
    exchange_->count_loop_time(now - began);
    if (now - began >= handler_placement::long_run) [[unlikely]] {
        matched.placement.on_unmeasured_long_run(now - began);
        warn_if_blocking(&matched, now - began, exchange_->owner());
    }
    if (exchange_->request.write_late_json) [[unlikely]] {
        start_task(answer_when_written(std::move(answer), exchange_));
    } else {
        exchange_->respond(now, std::move(answer));
    }
}

void light_call::allow_late_json() noexcept {
    const light_workers& light_pools = exchange_->owner().served().light_pools;
    if (light_pools.is_enabled()) {
        exchange_->request.off_thread =
            light_pools.takes_user_code() && !exchange_->matched()->options.executor
                ? offload_policy::any_code
                : offload_policy::library_code;
    }
}

void light_call::record_run(async::time_point began, async::time_point now) {
    exchange_->request.context.times.mark(moment::finished, now);
    exchange_->owner().meter().record_run(*exchange_->matched(), now - began);
}

task<> light_call::run_waiting(exchange_ref) {
    const route& matched = *exchange_->matched();
    const bool is_plain = matched.handler.plain && !matched.executor;
    if (const async::time_point deadline = exchange_->request.context.deadline;
        deadline != no_deadline && !is_plain && !matched.executor) {
        deadline_timer_.expire_at(deadline);
    }
    response answer;
    try {
        if (is_plain && matched.placement.may_offload()) {
            answer = co_await call_on_worker();
        } else {
            allow_late_json();
            if (has_large_body()) {
                co_await read_body_ahead();
            }
            if (exchange_->is_answered()) {  // It was stopped just as the worker finished.
                throw cancelled{};
            }
            const async::time_point began = exchange_->loop().recent_now();
            exchange_->request.context.times.mark(moment::started, began);
            if (is_plain) {
                answer = call_in_place();
            } else {
                answer = co_await exchange_->endpoint.call_coroutine();
                co_await async::detail::resume_on{exchange_->loop()};
            }
            record_run(began, exchange_->loop().refresh_now());
            if (exchange_->request.write_late_json) {
                co_await write_late_json(answer);
            }
        }
    } catch (...) {
        answer = answer_for_failed_wait(*exchange_);
    }
    is_on_worker_ = false;
    deadline_timer_.cancel();
    exchange_->respond(std::move(answer));
}

task<response> light_call::call_on_worker() {
    const bool is_large = has_large_body();
    const bool waits = exchange_->matched()->placement.where() == handler_placement::place::waiting_workers;
    response answer;
    async::time_point began;
    step_body call = [&](const std::stop_token&) {
        began = exchange_->loop().now();
        exchange_->request.context.times.mark(moment::started, began);
        answer = call_watched(*exchange_, is_large);
    };
    is_on_worker_ = true;
    exchange_->request.context.times.mark(moment::queued, exchange_->loop().recent_now());
    task<> running = exchange_->owner().served().light_pools.run(
        waits ? light_workers::pool::waiting : light_workers::pool::cpu,
        is_large ? light_workers::work::large_request : light_workers::work::handler,
        exchange_->request.context, std::move(call));
    co_await std::move(running);
    record_run(began, exchange_->loop().refresh_now());
    co_return answer;
}

task<> light_call::read_body_ahead() {
    request_data& request = exchange_->request;
    const handler_needs& needs = exchange_->matched()->needs;
    if (needs.body_type && !may_read_off_thread(needs.body_type(), request.off_thread)) {
        co_return;
    }
    step_body read = [&](const std::stop_token&) {
        try {
            request.read_ahead.value = needs.read_ahead(request);
        } catch (...) {
            request.read_ahead.error = std::current_exception();
        }
        request.read_ahead.reader = needs.read_ahead;
    };
    task<> reading = exchange_->owner().served().light_pools.run(
        light_workers::pool::cpu, light_workers::work::reading, request.context, std::move(read));
    co_await std::move(reading);
}

task<> light_call::answer_when_written(response answer, exchange_ref) {
    try {
        co_await write_late_json(answer);
    } catch (...) {
        answer = answer_for_failed_wait(*exchange_);
    }
    exchange_->respond(std::move(answer));
}

task<> light_call::write_late_json(response& answer) {
    const auto write = std::exchange(exchange_->request.write_late_json, {});
    // Nothing can evict a value that waits for a worker, so it waits only while there is room.
    memory_budget& budget = exchange_->budget();
    const std::uint64_t expected = exchange_->owner().served().answers.expected_for(exchange_->request).bytes;
    const std::uint64_t room = std::min(budget.size(), budget.cap(memory_use::unsent));
    shared_reservation waiting;
    waiting.resize(expected > 0 ? expected : room / 16, memory_use::unsent, budget);
    if (budget.is_running_out(memory_use::unsent)) {
        response_access::body(answer) = write();
        co_return;
    }
    step_body fill = [&](const std::stop_token&) { response_access::body(answer) = write(); };
    task<> writing = exchange_->owner().served().light_pools.run(
        light_workers::pool::cpu, light_workers::work::writing, exchange_->request.context, std::move(fill),
        &exchange_->matched()->later_steps);
    co_await std::move(writing);
}

}  // namespace sluice::detail
