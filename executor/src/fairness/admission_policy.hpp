#pragma once

#include <optional>

#include "fairness/fair_order.hpp"

namespace sluice::detail {

/// The settings of a queue, with their defaults.
struct queue_limits {
    std::size_t max_queue = 1024;
    std::size_t max_queue_bytes = std::size_t{256} << 20U;
    async::duration timeout{};  // Zero means no deadline.
};

/// What serves a queue.
struct capacity {
    std::size_t workers = 0;
    bool has_priorities = false;
    /// Whether a lane that has an affinity has only one of the workers.
    bool pins_lanes = false;
    /// False if other processes choose among the jobs, so that one may start as it is being shed.
    bool is_local = true;
    /// False if each job runs as it is submitted.
    bool has_queue = true;
    /// How many times longer work has lately taken, because of pauses between jobs.
    double slowdown = 1;

    [[nodiscard]] async::duration::rep sharing() const noexcept {
        return static_cast<async::duration::rep>(std::max<std::size_t>(workers, 1));
    }
};

/// The times of a job that runs together with others, in place of its flow's estimates.
class group_forecast {
public:
    /// How long it will run, if it has `allowed` in all.
    [[nodiscard]] virtual async::duration run_time(const queue_entry& job, async::duration allowed) = 0;
    /// `work` is that of the jobs ahead.
    [[nodiscard]] virtual async::duration wait(const queue_entry& job, async::duration work) = 0;

protected:
    ~group_forecast() = default;
};

/// A job is refused, held or accepted.
struct verdict {
    std::optional<job_outcome> refusal{};
    std::optional<async::time_point> hold_until{};
    /// How long it can wait and still be of use.
    std::optional<async::duration> max_wait{};
    /// Whether that comes from the client's patience, and not from a deadline.
    bool is_limited_by_patience = false;
};

/// Which jobs get into a `fair_order`, which lose their place, and which are too late to start. It learns
/// what jobs cost and how long their clients wait. It has no clock, lock or thread.
class admission_policy {
public:
    explicit admission_policy(fair_order& order) noexcept : order_{&order} {}

    queue_limits limits{};
    capacity served_by{};

    /// Gives an arriving job its deadline and its home, and its size by its flow's estimate.
    void assess(queue_entry& job, flow& its_flow) const;
    /// For a job that has been assessed. `group` may be null. `shed` must take the job that it is given out
    /// of the order.
    template <class Shed>
    [[nodiscard]] verdict judge(queue_entry& job, flow& its_flow, async::time_point now,
                                group_forecast* group, Shed shed) {
        const std::size_t places = places_for(job);
        const bool is_ruled = served_by.has_queue && !job.submission.was_held;
        if (is_ruled) {
            order_->overload.on_arrival(job, now, places);
        }
        if (job.is_protected) {
            return {};
        }
        while (is_ruled) {
            const overload_rule::excess excess = excess_for(job, places);
            if (excess.refuses_arrival) {
                return {job_outcome::shed};
            }
            if (!excess.victim) {
                break;
            }
            shed(*excess.victim);
        }
        verdict result = check_time(job, its_flow, now, group);
        if (is_ruled && (result.refusal || result.hold_until)) {
            order_->overload.on_timeout(
                job, std::min(job.deadline, job.expected_hang_up) - job.submission.arrival());
        }
        const room_request room = room_for(job.submission.options, job.size.bytes);
        if (!lack_of_room(room, priority::lowest)) {
            return result;
        }
        if (const std::optional<job_outcome> refusal = refusal_for_room(its_flow, room)) {
            return {refusal};
        }
        if (result.refusal || result.hold_until) {
            return result;
        }
        while (const std::optional<job_outcome> lack = lack_of_room(room, priority::lowest)) {
            flow* const victim = victim_for(its_flow, room, *lack);
            queue_entry* const newest = victim ? newest_to_lose(*victim) : nullptr;
            if (!newest) {
                // Requests that have begun cannot make way, but must not shut a more deserving one out.
                return victim && !lack_of_room({room.bytes, 2 * room.max_queue}, priority::lowest)
                           ? result
                           : verdict{lack};
            }
            shed(*newest);
        }
        return result;
    }

    /// For a request whose jobs will all come as later ones. `stand_in` has been assessed, and is not added.
    [[nodiscard]] std::optional<job_outcome> judge_ahead(queue_entry& stand_in,
                                                         async::time_point now) noexcept;

    /// Whether the queue is full for such a job, unless it can displace another.
    [[nodiscard]] bool is_full_for(const job_options& options) const noexcept {
        return lack_of_room(room_for(options, options.bytes), options.level).has_value();
    }
    [[nodiscard]] std::optional<job_outcome> refusal_in_advance(const job_options& options,
                                                                const flow& its_flow) const noexcept {
        return refusal_for_room(its_flow, room_for(options, options.bytes));
    }

    /// For a waiting job that is next.
    [[nodiscard]] std::optional<job_outcome> reason_not_to_start(queue_entry& job,
                                                                 async::time_point now) const noexcept;
    /// The earlier of a waiting job's deadline and the time at which its client is expected to hang up.
    [[nodiscard]] static async::time_point due_time(queue_entry& job, async::time_point now) noexcept;

    /// For a waiting job whose client has left, and for one whose deadline has come.
    void learn_hang_up(queue_entry& job, async::time_point now) noexcept;
    void learn_expiry(const queue_entry& job) noexcept {
        order_->overload.on_timeout(job, job.deadline - job.submission.arrival());
    }
    /// For a job that has run, and is still in the order. `is_complete` is false if it was asked to stop.
    static void learn(queue_entry& job, async::time_point finished, bool is_complete,
                      std::optional<async::time_point> hung_up) noexcept;

private:
    struct room_request {
        std::size_t bytes;
        std::size_t max_queue;
    };

    // By time: admission_policy.cpp.
    [[nodiscard]] verdict check_time(queue_entry& job, flow& its_flow, async::time_point now,
                                     group_forecast* group) const noexcept;
    [[nodiscard]] async::duration predict_wait(const queue_entry& job, const flow& its_flow,
                                               group_forecast* group) const noexcept;

    // By room: shedding.cpp.
    [[nodiscard]] room_request room_for(const job_options& options, std::size_t bytes) const noexcept;
    [[nodiscard]] std::optional<job_outcome> lack_of_room(room_request wanted, priority from) const noexcept;
    [[nodiscard]] std::optional<job_outcome> refusal_for_room(const flow& arriving,
                                                              room_request wanted) const noexcept;
    [[nodiscard]] flow* victim_for(const flow& arriving, room_request wanted,
                                   job_outcome lack) const noexcept;
    [[nodiscard]] flow* peer_victim(const flow& arriving, std::size_t bytes, job_outcome lack) const noexcept;
    [[nodiscard]] static queue_entry* newest_to_lose(flow& victim) noexcept;
    [[nodiscard]] std::size_t places_for(const queue_entry& job) const noexcept;
    [[nodiscard]] overload_rule::excess excess_for(const queue_entry& job, std::size_t places) const noexcept;
    [[nodiscard]] std::size_t reserved_jobs() const noexcept;

    fair_order* order_;
};

}  // namespace sluice::detail
