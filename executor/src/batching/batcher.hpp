#pragma once

#include <map>
#include <set>
#include <vector>

#include "batching/batch_plan.hpp"
#include "fairness/admission_policy.hpp"

namespace sluice::detail {

/// Forms batches from the jobs of a `fair_order`, and learns how long they take. It has no clock, lock or
/// thread.
class batcher final : public group_forecast {
public:
    struct batch {
        std::vector<queue_entry*> members{};
        /// Those that no batch can serve in time.
        std::vector<queue_entry*> late{};
        std::uint64_t weight = 0;
    };

    batcher(fair_order& order, const capacity& served_by) noexcept : order_{&order}, served_by_{&served_by} {}

    // Every job that is given here is a member of a batched function.

    void on_enqueue(const queue_entry& job) { ++history_of(job).waiting; }
    void on_dequeue(const queue_entry& job) { --history_of(job).waiting; }

    /// The job's part of the time of an efficient batch.
    [[nodiscard]] async::duration share_of_batch(const queue_entry& job);
    /// For an arriving job: whether its function lets it wait for the batch to fill.
    [[nodiscard]] bool may_linger(const queue_entry& job);
    [[nodiscard]] async::duration run_time(const queue_entry& job, async::duration allowed) override;
    [[nodiscard]] async::duration wait(const queue_entry& job, async::duration work) override;

    /// The waiting jobs that should run now that `first` is next. It need not be among them.
    [[nodiscard]] batch form(queue_entry& first, async::time_point now);
    /// Gives the time at which it is expected to end, which `on_finish` needs.
    [[nodiscard]] async::time_point on_start(const queue_entry& leader, std::uint64_t weight);
    /// Gives the batch a number.
    [[nodiscard]] std::uint64_t on_finish(async::time_point expected_end) noexcept;
    void learn(const queue_entry& leader, std::uint64_t weight, async::time_point finished) {
        history_of(leader).costs.learn(weight, finished - leader.started, finished);
    }

private:
    struct history {
        batch_costs costs;
        std::size_t waiting = 0;
        std::uint64_t last_weight = 0;
    };

    [[nodiscard]] history& history_of(const queue_entry& job) {
        return histories_[job.submission.options.batch->function];
    }
    [[nodiscard]] std::uint64_t efficient_weight(const queue_entry& job, async::duration allowed);
    void top_up(const queue_entry& first, std::vector<queue_entry*>& jobs, batch_plan& plan,
                async::time_point now);

    fair_order* order_;
    const capacity* served_by_;
    std::map<const batch_function*, history> histories_;
    std::multiset<async::time_point> ends_;  // When the running ones are expected to end.
    std::uint64_t finished_ = 0;
};

}  // namespace sluice::detail
