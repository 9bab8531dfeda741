#pragma once

#include <optional>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/detail/request_context.hpp>

#include "dispatch/dispatcher.hpp"

namespace sluice::detail {

/// The job that runs a heavy route's handler on a worker, and brings its response back to the I/O thread.
class heavy_job final : private job {
public:
    heavy_job(request_context& request, dispatcher& thread) noexcept
        : job{thread.context(), &thread.completions()}, scope_{request, step_deadline::request} {}

    void start(exchange_ref owner);
    using job::withdraw;
    [[nodiscard]] bool has_expired() const noexcept { return has_expired_; }
    void clear() noexcept { has_expired_ = false; }

private:
    void run() noexcept override;
    [[nodiscard]] std::optional<serialized_job> serialize(std::size_t max_bytes) const override;
    void deserialize(std::string_view answer) override;
    void on_overrun() override;
    void on_complete(job_outcome outcome) override;

    task<> await_answer();
    task<> await_answer_and_finish();
    [[nodiscard]] response answer_without_running(const exchange& owner) const;

    exchange_ref exchange_;  // From `start` until the job has completed.
    request_scope scope_;
    std::optional<response> answer_;
    bool has_expired_ = false;
};

}  // namespace sluice::detail
