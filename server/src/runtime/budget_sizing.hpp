#pragma once

#include <sluice/async/timer.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail {

/// Sizes the service's budget of memory, and adds its metrics. Only the first call has an effect.
void start_memory_budget(service& served);

/// Keeps the default size of the budget in step with the container's limit, and with the memory that the
/// application takes for itself, as when its workers load a model. It belongs to the loop's thread, which it
/// may block.
class budget_follower {
public:
    budget_follower(async::io_context& loop, const service& served);

private:
    void follow();

    memory_budget* budget_;
    const process_totals* processes_;
    async::timer timer_;
    std::uint64_t min_resident_ = UINT64_MAX;
    std::uint64_t last_own_ = UINT64_MAX;
    std::uint64_t last_limit_ = UINT64_MAX;
};

}  // namespace sluice::detail
