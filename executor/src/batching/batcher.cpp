#include "batching/batcher.hpp"

#include <algorithm>
#include <queue>

namespace sluice::detail {
namespace {

/// Gives the jobs of one level that can share a batch with `model`, in the order in which fair queueing would
/// serve them.
class fair_walk {
public:
    fair_walk(overload_rule& rule, fair_set<client_share>& clients, const queue_entry& model)
        : rule_{&rule}, model_{&model}, unseen_{clients.begin()}, end_{clients.end()} {}

    /// Null at the end.
    queue_entry* next() {
        while (unseen_ != end_ && (cursors_.empty() || unseen_->virtual_time < cursors_.top().virtual_time)) {
            add_flows_of(static_cast<client_share&>(*unseen_++));
        }
        if (cursors_.empty()) {
            return nullptr;
        }
        cursor least = cursors_.top();
        cursors_.pop();
        auto& job = static_cast<queue_entry&>(*least.place);
        least.virtual_time += least.peers * stride_of(job);
        least.advance();
        push(least);
        return &job;
    }

private:
    struct cursor {
        double virtual_time;
        /// How many flows divide its client's share.
        double peers;
        flow* of;
        boost::intrusive::list<flow_entry>::iterator place;
        bool goes_backwards;

        void advance() noexcept {
            if (goes_backwards) {
                place = place == of->jobs.begin() ? of->jobs.end() : std::prev(place);
            } else {
                ++place;
            }
        }
        bool operator<(const cursor& other) const noexcept { return virtual_time > other.virtual_time; }
    };

    static double stride_of(const queue_entry& job) noexcept {
        return static_cast<double>(job.size.cost.count() + 1) / job.its_flow->client->weight;
    }

    void add_flows_of(client_share& client) {
        const auto has_kind = [this](const fair_node& each) {
            return static_cast<const flow&>(each).kind == model_->its_flow->kind;
        };
        const auto peers =
            static_cast<double>(std::count_if(client.routes.begin(), client.routes.end(), has_kind));
        double turn = client.virtual_time;
        for (fair_node& each : client.routes) {
            if (auto& of = static_cast<flow&>(each); has_kind(of)) {
                const auto& oldest = static_cast<queue_entry&>(of.jobs.front());
                const bool goes_backwards = rule_->runs_newest_first(oldest);
                push({turn, peers, &of, goes_backwards ? std::prev(of.jobs.end()) : of.jobs.begin(),
                      goes_backwards});
                turn += stride_of(oldest);
            }
        }
    }

    void push(cursor from) {
        const auto can_share = [this](const flow_entry& each) {
            const batch_member* const member = static_cast<const queue_entry&>(each).submission.options.batch;
            return member && member->function == model_->submission.options.batch->function &&
                   member->key == model_->submission.options.batch->key;
        };
        while (from.place != from.of->jobs.end() && !can_share(*from.place)) {
            from.advance();
        }
        if (from.place != from.of->jobs.end()) {
            cursors_.push(from);
        }
    }

    overload_rule* rule_;
    const queue_entry* model_;
    fair_set<client_share>::iterator unseen_;
    fair_set<client_share>::iterator end_;
    std::priority_queue<cursor> cursors_;
};

/// The weight of a batch that is full of such members.
std::uint64_t full_weight(const batch_member& member) noexcept {
    const std::uint64_t by_size = member.weight * member.function->max_size;
    const std::uint64_t bound = member.function->max_weight;
    return bound == 0 ? by_size : std::max(member.weight, std::min(by_size, bound));
}

batch_candidate as_candidate(queue_entry& job, async::time_point now) noexcept {
    const async::time_point due = admission_policy::due_time(job, now);
    const std::uint64_t weight = job.submission.options.batch->weight;
    return due == no_deadline ? batch_candidate{async::duration::max(), async::duration::max(), weight}
                              : batch_candidate{due - now, due - job.submission.arrival(), weight};
}

}  // namespace

/// The largest batch of such jobs that leaves them some time to wait.
std::uint64_t batcher::efficient_weight(const queue_entry& job, async::duration allowed) {
    const batch_costs& costs = history_of(job).costs;
    const batch_member& member = *job.submission.options.batch;
    return std::max(member.weight,
                    max_weight_within(allowed / 4 * 3, full_weight(member),
                                      [&](std::uint64_t weight) { return costs.hopeful(weight); }));
}

async::duration batcher::share_of_batch(const queue_entry& job) {
    const std::uint64_t weight = efficient_weight(
        job, job.deadline == no_deadline ? async::duration::max() : job.deadline - job.submission.arrival());
    return std::chrono::duration_cast<async::duration>(
        history_of(job).costs.hopeful(weight) *
        (static_cast<double>(job.submission.options.batch->weight) / static_cast<double>(weight)));
}

bool batcher::may_linger(const queue_entry& job) {
    const batch_function& function = *job.submission.options.batch->function;
    return function.linger > async::duration{} && history_of(job).waiting + 1 < function.max_size;
}

async::duration batcher::run_time(const queue_entry& job, async::duration allowed) {
    const history& known = history_of(job);
    const std::uint64_t likely =
        std::max(known.last_weight, (known.waiting + 1) * job.submission.options.batch->weight);
    return known.costs.hopeful(std::min(likely, efficient_weight(job, allowed)));
}

/// A batch's worth of the jobs ahead are not in its way, as they run with it.
async::duration batcher::wait(const queue_entry& job, async::duration work) {
    const std::size_t batch_peers =
        std::min(history_of(job).waiting, job.submission.options.batch->function->max_size - 1);
    const async::duration before =
        work - std::min(work, job.size.cost * static_cast<async::duration::rep>(batch_peers));
    const load& running = order_->running();
    async::duration until_free =
        running.jobs < served_by_->workers ? async::duration{} : running.cost / 2 / served_by_->sharing();
    if (!ends_.empty() && ends_.size() >= served_by_->workers) {
        until_free = std::max(*ends_.begin() - job.submission.submitted, async::duration{});
    }
    return until_free + before / served_by_->sharing();
}

batcher::batch batcher::form(queue_entry& first, async::time_point now) {
    const batch_function& function = *first.submission.options.batch->function;
    const batch_costs& costs = history_of(first).costs;
    const async::duration full_time = costs.hopeful(full_weight(*first.submission.options.batch));
    batch formed;
    std::vector<queue_entry*> jobs;
    std::vector<batch_candidate> candidates;
    fair_walk walk{order_->overload, first.its_lane->at(first.order_level).clients, first};
    // More than a batch of them that have time to spare, to see whether there is a backlog.
    for (std::size_t unhurried = 0; unhurried <= function.max_size;) {
        queue_entry* const job = walk.next();
        if (!job) {
            break;
        }
        const batch_candidate candidate = as_candidate(*job, now);
        if (candidate.left <= (job->skips_estimates ? async::duration{} : costs.hopeful(candidate.weight))) {
            formed.late.push_back(job);
        } else {
            jobs.push_back(job);
            candidates.push_back(candidate);
            unhurried += candidate.left > full_time ? 1U : 0U;
        }
    }
    if (jobs.empty()) {
        return formed;
    }
    batch_plan plan =
        plan_batch(candidates, function, costs, order_->running().jobs + 1 < served_by_->workers);
    if (plan.members.size() == jobs.size()) {
        top_up(first, jobs, plan, now);
    }
    formed.weight = plan.weight;
    formed.members.reserve(plan.members.size());
    for (const std::size_t place : plan.members) {
        formed.members.push_back(jobs[place]);
    }
    return formed;
}

/// Jobs of other levels get the places that are left, as far as they make nobody late.
void batcher::top_up(const queue_entry& first, std::vector<queue_entry*>& jobs, batch_plan& plan,
                     async::time_point now) {
    const batch_costs& costs = history_of(first).costs;
    for (std::size_t level = priority_count; level-- > 0;) {
        fair_walk walk{order_->overload, first.its_lane->levels[level].clients, first};
        for (queue_entry* job = level == index_of(first.order_level) ? nullptr : walk.next(); job;
             job = walk.next()) {
            const batch_candidate candidate = as_candidate(*job, now);
            if (!can_join(candidate, plan, *first.submission.options.batch->function, costs)) {
                return;
            }
            join(plan, jobs.size(), candidate);
            jobs.push_back(job);
        }
    }
}

async::time_point batcher::on_start(const queue_entry& leader, std::uint64_t weight) {
    history& known = history_of(leader);
    known.last_weight = weight;
    return *ends_.insert(leader.started + known.costs.hopeful(weight));
}

std::uint64_t batcher::on_finish(async::time_point expected_end) noexcept {
    ends_.erase(ends_.find(expected_end));
    return ++finished_;
}

}  // namespace sluice::detail
