#pragma once

#include <atomic>
#include <optional>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/batch.hpp>
#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/detail/request_context.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/isolation.hpp"

namespace sluice::detail {

/// The job that runs a heavy route's handler on a worker, and brings its response back to the I/O thread.
class heavy_job final : private job, private batch_member {
public:
    heavy_job(request_context& request, dispatcher& thread) noexcept
        : job{thread.context(), &thread.completions()}, scope_{request, step_deadline::request} {}

    /// Throws what the functions of a batched route throw.
    void start(exchange_ref owner);
    using job::has_begun;
    using job::withdraw;
    [[nodiscard]] bool has_expired() const noexcept { return has_expired_; }
    [[nodiscard]] bool has_lost_worker() const noexcept { return has_lost_worker_; }
    [[nodiscard]] const job_run& last_run() const noexcept { return last_run_; }
    void clear() noexcept {
        has_expired_ = false;
        has_lost_worker_.store(false, std::memory_order_relaxed);
        last_run_ = {};
    }

private:
    void run() noexcept override;
    [[nodiscard]] std::optional<serialized_job> serialize(std::size_t max_bytes) const override;
    void deserialize(std::string_view answer) override;
    void on_overrun() override;
    void on_complete(job_outcome outcome) override;

    [[nodiscard]] std::unique_ptr<batch_call> make_call() override;
    void load(void* inputs) override;
    void deliver(void* result) override;
    void fail() noexcept override;

    [[nodiscard]] job_options options_for_batch(const request_data& req, const route& matched);
    void enter_worker() noexcept;
    void call_plain(const std::stop_token& stop) noexcept;
    [[nodiscard]] isolated_request for_isolation();
    [[gnu::noinline]] void call_in(worker_processes& workers) noexcept;
    void record_run(exchange& owner);
    task<> await_answer();
    task<> await_answer_and_finish();
    [[nodiscard]] response answer_without_running(const exchange& owner) const;

    exchange_ref exchange_;  // From `start` until the job has completed.
    request_scope scope_;
    std::optional<response> answer_;
    std::string batch_key_;
    job_run last_run_{};
    bool has_expired_ = false;
    std::atomic<bool> has_lost_worker_{false};
};

}  // namespace sluice::detail
