#pragma once

#include <array>
#include <map>
#include <vector>

#include "fairness/flow_table.hpp"
#include "fairness/overload_rule.hpp"
#include "fairness/queue_entry.hpp"

namespace sluice::detail {

/// Which waiting job is next. Jobs wait by lane, priority level, client and route, in that order, and the
/// clients and their routes share time by their weights. It has no clock, lock or thread.
class fair_order {
public:
    /// The least share of the time for each priority level.
    int min_share_percent = 0;
    /// The lane that most jobs use. It is kept while unused, to save an allocation for each.
    lane_key usual_lane{};
    /// It is told of each job that comes and goes.
    overload_rule overload{};

    /// Valid until the next call, unless a job is added to it.
    [[nodiscard]] flow& flow_for(const client_share::key_type& client, job_kind kind, double weight,
                                 std::uint64_t name = 0);
    /// The `queue_entry::admitting_flow` of a job of that flow.
    [[nodiscard]] flow& admitting_flow_for(const job_options& options, flow& its_flow);
    [[nodiscard]] lane& lane_for(const lane_key& key);
    [[nodiscard]] std::map<lane_key, lane>& lanes() noexcept { return lanes_; }
    void erase_if_unused(lane& candidate) noexcept;

    /// The job's `size`, `admitting_flow` and `order_level` have been set. `its_lane` is that of the flow's
    /// key.
    void add(queue_entry& job, flow& its_flow, lane& its_lane);
    /// For a waiting job that will not run.
    void remove(queue_entry& job) noexcept;
    /// A job that shares another's worker does not count as running.
    void start(queue_entry& job, bool takes_worker = true) noexcept;
    void finish(queue_entry& job, async::duration cost) noexcept;

    /// Null if the level is empty.
    [[nodiscard]] queue_entry* next(lane::level_queue& level) noexcept;
    /// The client of that level that has most of `measure` for its weight. Null if the level is empty. Only
    /// the search by bytes looks at every client, and few fit when bytes run out.
    [[nodiscard]] client_share* heaviest_client(std::size_t level, std::size_t load::* measure) noexcept;
    [[nodiscard]] std::vector<queue_entry*> all_waiting();

    [[nodiscard]] const load& waiting() const noexcept { return waiting_total_; }
    [[nodiscard]] const load& waiting_at(std::size_t level) const noexcept { return waiting_[level]; }
    /// The waiting jobs of that level and all higher ones.
    [[nodiscard]] load waiting_from(priority level) const noexcept;
    [[nodiscard]] const load& running() const noexcept { return running_; }
    [[nodiscard]] std::size_t unfinished_jobs() const noexcept { return waiting_total_.jobs + running_.jobs; }

private:
    struct by_jobs_per_weight {
        bool operator()(const client_share& a, const client_share& b) const noexcept {
            return a.jobs_per_weight() < b.jobs_per_weight();
        }
    };
    using clients_by_size = boost::intrusive::multiset<
        client_share,
        boost::intrusive::member_hook<client_share, boost::intrusive::set_member_hook<>,
                                      &client_share::size_hook>,
        boost::intrusive::compare<by_jobs_per_weight>>;

    void dequeue(queue_entry& job) noexcept;
    void rank_by_size(client_share& client) noexcept;
    void release(queue_entry& job) noexcept;

    flow_table flows_;
    std::map<lane_key, lane> lanes_;
    std::array<clients_by_size, priority_count> clients_;  // Those that have jobs waiting.
    std::array<load, priority_count> waiting_{};
    load waiting_total_;
    load running_;
};

}  // namespace sluice::detail
