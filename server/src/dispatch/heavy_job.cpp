#include "dispatch/heavy_job.hpp"

#include <sluice/executor/detail/blocking.hpp>
#include <sluice/executor/detail/step_refused.hpp>
#include <sluice/server/detail/batch_adapters.hpp>

#include "dispatch/exchange.hpp"
#include "dispatch/job_format.hpp"

namespace sluice::detail {

namespace {

void mark_as_begun(const request_data& req, bool has_begun) noexcept {
    if (req.stored_job) {
        req.stored_job->has_begun = has_begun;
    }
}

/// Gives the result of `handler_processes::call`.
bool call_isolated(worker_processes& workers, std::span<isolated_request> requests) {
    try {
        return static_cast<handler_processes&>(workers).call(requests);
    } catch (const step_refused&) {
        for (const isolated_request& each : requests) {
            mark_as_begun(*each.request, false);
        }
        throw;
    }
}

/// A batch whose function runs in a worker process. A crash is then one more way in which it throws.
class isolated_batch final : public batch_call {
public:
    explicit isolated_batch(worker_processes& workers) noexcept : workers_{&workers} {}

    void* inputs() noexcept override { return &requests_; }
    std::size_t invoke(const std::stop_token&) override {
        was_clean_ = call_isolated(*workers_, requests_);
        return requests_.size();
    }
    void* result(std::size_t index) noexcept override { return &requests_[index].answer; }
    [[nodiscard]] bool was_clean() const noexcept override { return was_clean_; }

private:
    worker_processes* workers_;
    std::vector<isolated_request> requests_;
    bool was_clean_ = false;
};

}  // namespace

void heavy_job::start(exchange_ref owner) {
    exchange_ = std::move(owner);
    scope_.request().times.mark(moment::queued, exchange_->loop().recent_now());
    try {
        const route& matched = *exchange_->matched();
        job_options options =
            matched.handler.batch ? options_for_batch(exchange_->request, matched) : scope_.request().jobs;
        options.pin = scope_.request().pin_for(*matched.executor);
        submit(*matched.executor, options);
    } catch (...) {
        exchange_.reset();
        throw;
    }
}

job_options heavy_job::options_for_batch(const request_data& req, const route& matched) {
    const batch_handler& handler = *matched.handler.batch;
    function = &handler;
    key = batch_key_ = handler.key ? handler.key(req) : "";
    weight = handler.weight ? handler.weight(req) : 1;
    may_repeat = matched.is_idempotent(req.method_name);
    unwanted = req.stop_token();
    label = matched.pattern.text();
    job_options options = req.context.jobs;
    options.batch = this;
    return options;
}

std::unique_ptr<batch_call> heavy_job::make_call() {
    return processes() ? std::make_unique<isolated_batch>(*processes()) : function->make_call();
}

void heavy_job::load(void* inputs) {
    enter_worker();
    if (processes()) {
        static_cast<std::vector<isolated_request>*>(inputs)->push_back(for_isolation());
        return;
    }
    const async::detail::log_tag_scope tagged{&scope_.request().trace_tag};
    exchange_->matched()->handler.batch->load(exchange_->request, inputs);
}

void heavy_job::deliver(void* result) {
    const async::detail::log_tag_scope tagged{&scope_.request().trace_tag};
    answer_ = processes() ? std::move(*static_cast<response*>(result))
                          : exchange_->matched()->handler.batch->to_response(result, exchange_->request);
}

void heavy_job::fail() noexcept {
    try {
        throw;
    } catch (const worker_lost&) {
        has_lost_worker_ = true;
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is thrown again below
    }
    answer_ = exchange_->answer_for_exception();
}

void heavy_job::enter_worker() noexcept {
    mark_as_begun(exchange_->request, true);
    scope_.request().times.mark(moment::started, start_time());
    exchange_->request.backend_label = backend_name();
    exchange_->request.worker_pool = async::io_context::try_current() ? nullptr : &runner();
    if (!exchange_->is_shared_run()) {
        scope_.request().deadline.store(deadline(), std::memory_order_relaxed);  // It may be the executor's.
    }
}

void heavy_job::run() noexcept {
    request_context& context = scope_.request();
    enter_worker();
    if (worker_processes* const workers = processes().get()) {
        call_in(*workers);
        finish();
        return;
    }
    const std::stop_token stop = context.cancel.existing_token(stop_scope::handler);
    if (exchange_->matched()->handler.plain) {
        call_plain(stop);
        finish();
        return;
    }

    const async::detail::log_tag_scope tagged{&context.trace_tag};
    scope_.held_worker = &runner();
    scope_.steps_here.reset();
    scope_.blocks_worker = !async::io_context::try_current();
    const async::detail::inherited_state inherited{stop, &scope_};
    try {
        if (!scope_.blocks_worker) {
            await_answer_and_finish().start_here(inherited);
            return;
        }
        // The worker is occupied until the task ends, so that `threads` bounds coroutine handlers too.
        run_on_this_thread(await_answer(), inherited, exchange_->loop().clock());
    } catch (...) {  // The worker could not make a loop, perhaps for lack of descriptors.
        answer_ = exchange_->answer_for_exception();
    }
    finish();
}

void heavy_job::call_plain(const std::stop_token& stop) noexcept {
    const blocking_section section{&scope_, &runner(), stop};
    answer_ = exchange_->endpoint.call_plain();
}

isolated_request heavy_job::for_isolation() {
    return {&exchange_->request, exchange_->matched(), &runner(),
            own_deadline(),      processes(),          [this](async::duration time) { add_surcharge(time); }};
}

void heavy_job::call_in(worker_processes& workers) noexcept {
    try {
        isolated_request alone = for_isolation();
        call_isolated(workers, {&alone, 1});
        answer_ = std::move(alone.answer);
    } catch (...) {
        fail();
    }
}

task<> heavy_job::await_answer() {
    answer_ = co_await exchange_->endpoint.call_coroutine();
}

task<> heavy_job::await_answer_and_finish() {
    co_await await_answer();
    finish();
}

std::optional<serialized_job> heavy_job::serialize(std::size_t max_bytes) const {
    std::optional<std::string> bytes = pack_request(exchange_->request, max_bytes);
    if (!bytes) {
        return std::nullopt;
    }
    mark_as_begun(exchange_->request, true);
    const route& matched = *exchange_->matched();
    return serialized_job{matched.name(), std::move(*bytes),
                          matched.is_idempotent(exchange_->request.method_name)};
}

void heavy_job::deserialize(std::string_view answer) {
    answer_ = unpack_response(answer);
}

void heavy_job::on_overrun() {
    scope_.request().times.mark(moment::started, start_time());
    if (!exchange_->is_shared_run()) {  // That ends when its last waiter leaves.
        exchange_->stop(stop_event::deadline);
    }
}

void heavy_job::on_complete(job_outcome outcome) {
    const exchange_ref owner = std::move(exchange_);
    std::optional<response> answer = std::exchange(answer_, std::nullopt);
    has_expired_ = outcome == job_outcome::expired || outcome == job_outcome::too_late;
    if (outcome != job_outcome::ran && outcome != job_outcome::cancelled && outcome != job_outcome::lost) {
        mark_as_begun(owner->request, false);
    }
    if (outcome == job_outcome::ran) {
        record_run(*owner);
    } else if (outcome == job_outcome::lost) {
        has_lost_worker_ = true;
    }
    if (owner->is_answered()) {
        return;
    }
    if (answer && answer->is_streamed() && response_access::source(*answer)->plain()) {
        response_access::source(*answer)->runs_on = &runner();
    }
    owner->respond(answer ? std::move(*answer) : answer_without_running(*owner));
}

void heavy_job::record_run(exchange& owner) {
    last_run_ = finished_run();
    owner.request.context.admission = {&runner(), kind()};
    owner.request.context.times.mark(moment::started, last_run_.started);
    owner.request.context.times.mark(moment::finished, last_run_.finished);
    request_meter& meter = owner.owner().meter();
    meter.record_wait(*owner.matched(), last_run_.started - last_run_.submitted);
    meter.record_run(*owner.matched(), last_run_.finished - last_run_.started);
}

response heavy_job::answer_without_running(const exchange& owner) const {
    const job_refusal why = refusal();
    if (why.outcome == job_outcome::queue_full &&
        owner.request.context.jobs.max_queue != job_options{}.max_queue) {
        return refusal_answer(
            refusal_reason::connections,
            "too many jobs are waiting, and their connections are needed (limits.connections)");
    }
    switch (why.outcome) {
        case job_outcome::ran:  // It was recalled from a remote worker.
            return stopped_answer(status::gateway_timeout);
        case job_outcome::unsendable:
            return problem{status::content_too_large, why.text};
        case job_outcome::lost:
            return problem{status::bad_gateway, why.text};
        default:
            return refusal_answer(why);
    }
}

}  // namespace sluice::detail
