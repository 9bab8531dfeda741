#include "dispatch/light_workers.hpp"

#include <sluice/async/detail/resume_on.hpp>
#include <sluice/executor/detail/executor_set.hpp>
#include <sluice/threadpool/cpus.hpp>

#include "http/request_data.hpp"
#include "plumbing/loop_admission.hpp"

namespace sluice::detail {

namespace {

executor& start_light_pool(executor_set& executors, light_workers::pool where) {
    const bool waits = where == light_workers::pool::waiting;
    const std::size_t cpus = threadpool::available_parallelism();
    return executors.start_own(waits ? "light/wait" : "light/cpu",
                               {{"threads", waits ? std::max<std::size_t>(2 * cpus, 16) : cpus},
                                {"max_queue", max_queue_if_bounded_elsewhere}});
}

}  // namespace

void light_workers::enable(async::io_context& control, executor_set& executors,
                           bool takes_user_code) noexcept {
    executors_ = &executors;
    takes_user_code_ = takes_user_code;
    control_ = &control;
}

task<executor*> light_workers::start(pool where) {
    async::io_context& origin = async::io_context::current();
    async::io_context* const control = control_;
    if (!control) {
        throw overloaded{"the server has stopped"};
    }
    co_await async::detail::resume_on{*control};
    async::detail::outcome_of<executor*> started;
    try {
        started.return_value(&start_light_pool(*executors_, where));
    } catch (...) {
        started.error = std::current_exception();
    }
    co_await async::detail::resume_on{origin};
    co_return started.take();
}

task<> light_workers::run(pool where, work what, const request_context& of_request, step_body body,
                          later_step_history* later) {
    request_context own{.origin = &async::io_context::current(), .jobs = without_deadline(of_request.jobs)};
    request_scope scope{own, later ? step_deadline::none : step_deadline::request};
    async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    inherited.context = &scope;
    // The executor learns from hang-ups, so it must hear why its job is withdrawn.
    const std::stop_callback on_stop{inherited.stop,
                                     [&] { own.cancel.set_reason(of_request.cancel.reason()); }};

    std::atomic<executor*>& workers = started_[static_cast<std::size_t>(where)];
    if (!workers) {
        executor* const started = co_await start(where);
        workers = started;
    }
    if (later) {
        later->learn(workers, false);
    }
    co_await await_step(*workers, static_cast<std::uintptr_t>(what), std::move(body));
}

task<> light_workers::run_bulk(bool is_large, work what, const request_data& req, step_body body) {
    if (is_large && is_enabled()) {
        task<> running = run(pool::cpu, what, req.context, std::move(body));
        co_await std::move(running);
    } else {
        co_await bulk_queue::slice{*req.bulk};
        body({});
    }
}

}  // namespace sluice::detail
