#pragma once

#include <optional>

#include <sluice/executor/detail/batch.hpp>

#include "dispatch/processes/call_format.hpp"
#include "dispatch/processes/producer_steps.hpp"

namespace sluice::detail {

/// One request inside a worker process, from its message until its answer has ended. Its steps run where they
/// are awaited, and its calls to upstreams on their own thread, as nothing here takes an I/O thread's part.
class served_call final : public request_host, public batch_member {
public:
    /// If the message cannot be unpacked, the call has its answer at once. `signals` get its progress.
    served_call(message job, const service& served, async::io_context& loop, stored_job_signals& signals);
    served_call(const served_call&) = delete;
    served_call& operator=(const served_call&) = delete;

    /// Calls a handler that is not batched.
    void run(executor& own) noexcept;
    /// These two call the producer of its answer, on the worker's thread and on the loop.
    [[nodiscard]] body_source::piece produce(executor& own);
    void start_on_loop(task<> work);
    /// Comes before the latter.
    void use_loop();
    /// For the worker's thread.
    void run_step();
    /// For the loop. Without a reason, it stops only the producer's task.
    void stop(stop_reason why) noexcept;

    [[nodiscard]] timeline& times() const noexcept { return request_.context.times; }

    /// Empty until it has run.
    [[nodiscard]] std::optional<response>& answer() noexcept { return answer_; }

    call_header header;
    /// Null unless its producer is a coroutine.
    std::unique_ptr<producer_steps> steps;

private:
    task<> await_answer();

    void load(void* inputs) override;
    void deliver(void* result) override;
    void fail() noexcept override;

    [[nodiscard]] const request_data& hosted() const noexcept override { return request_; }
    [[nodiscard]] const service& served() const noexcept override { return *served_; }
    void resume(std::coroutine_handle<> task) override;
    void on_step_overrun() override {}
    void on_step_abandoned() override {}
    void on_step_done(async::duration) override {}
    void on_later_step(executor&, bool, bool) override {}
    [[nodiscard]] std::uint64_t client_id() override { return request_.context.jobs.client; }
    void spawn(task<> work, request_scope& scope) override;

    const service* served_;
    message job_;
    request_data request_;
    const route* matched_ = nullptr;
    request_scope scope_{request_.context, step_deadline::request};
    request_scope stream_scope_{request_.context, step_deadline::none};
    std::optional<response> answer_;  // Last, as its producer may view the request.
};

}  // namespace sluice::detail
