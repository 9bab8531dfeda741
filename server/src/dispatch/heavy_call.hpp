#pragma once

#include <optional>

#include <sluice/async/task.hpp>
#include <sluice/executor/detail/job.hpp>
#include <sluice/executor/detail/job_context.hpp>

#include "dispatch/dispatcher.hpp"
#include "dispatch/exchange_hold.hpp"

namespace sluice::detail {

/// The trip of a heavy route's handler to a worker, and of its answer back.
class heavy_call final : private job, private job_context {
public:
    explicit heavy_call(dispatcher& home) noexcept : job{home.context(), &home.convoy_} {}

    void start(exchange_hold served);
    using job::withdraw;

private:
    void work() noexcept override;
    [[nodiscard]] std::optional<parcel> pack(std::size_t max_bytes) const override;
    void unpack(std::string_view answer) override;
    task<> await_answer();
    task<> await_answer_and_finish();
    [[nodiscard]] async::detail::inherited_state inherited_state();
    void on_overrun() override;
    void on_step_overrun() override;
    void on_step_abandoned() override {}  // Hanging up stops the whole call.
    void on_end(job_end how) override;
    [[nodiscard]] response answer_without_running(job_end how) const;

    exchange_hold served_;
    std::optional<response> answer_;
};

}  // namespace sluice::detail
