#pragma once

#include <span>
#include <vector>

#include <sluice/executor/detail/batch.hpp>

#include "batching/batch_costs.hpp"

namespace sluice::detail {

/// A waiting job that could join the next batch.
struct batch_candidate {
    /// The time until its deadline, and the time that it had in all.
    async::duration left;
    async::duration allowed;
    std::uint64_t weight;
};

struct batch_plan {
    /// Places among the candidates, ascending.
    std::vector<std::size_t> members;
    std::uint64_t weight = 0;
    /// What the batch may take, so that every member is in time.
    async::duration time_limit = async::duration::max();
};

/// Whether the batch has room and time for one more.
[[nodiscard]] bool can_join(const batch_candidate& candidate, const batch_plan& plan,
                            const batch_function& function, const batch_costs& costs) noexcept;
void join(batch_plan& plan, std::size_t place, const batch_candidate& candidate);

/// Chooses among candidates that are in fair order, and that each have time for a batch of their own.
///
/// The oldest have the least time left, so a batch that suits them is small. Under overload that would make
/// the queue longer, and the next batch smaller still. So they set the size only if everybody else is in time
/// too.
[[nodiscard]] batch_plan plan_batch(std::span<const batch_candidate> candidates,
                                    const batch_function& function, const batch_costs& costs,
                                    bool has_idle_worker);

}  // namespace sluice::detail
