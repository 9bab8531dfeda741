#pragma once

#include "fairness/lane.hpp"

namespace sluice::detail {

/// What a job asks for. It is fixed while the job is in a queue.
struct job_submission {
    job_options options{};
    async::time_point submitted{};
    /// Whether it has been kept out of the queue as a probe of its client's patience.
    bool was_held = false;

    [[nodiscard]] async::time_point arrival() const noexcept { return options.arrival.value_or(submitted); }
};

/// A queue's own notes on a job.
struct queue_entry : flow_entry {
    explicit queue_entry(const job_submission& submission) noexcept : submission{submission} {}

    const job_submission& submission;

    // The fair order's, from the job's acceptance until it has left the queue or finished.
    lane* its_lane = nullptr;
    flow* its_flow = nullptr;
    /// The level at which its lane orders it.
    priority order_level = priority::normal;

    // The admission policy's.
    load size{};
    cost_estimate* estimate = nullptr;
    async::time_point deadline = no_deadline;
    /// The deadline, leaving out what its caller has said.
    async::time_point own_deadline = no_deadline;
    async::time_point expected_hang_up = no_deadline;
    async::time_point started{};
    /// The workers' time that it costs after it has ended. Its worker adds to it.
    async::duration surcharge{};
    /// It will be started, whatever it is expected to cost.
    bool skips_estimates = false;
    bool skips_patience = false;
    bool is_cost_probe = false;
    /// The flow in which its request was judged. For a first job, that is its own.
    flow* admitting_flow = nullptr;
    /// Whether its request has been accepted for good, so that it is never refused.
    bool is_protected = false;

    // The overload rule's, while it waits.
    static constexpr std::size_t max_groups = 3;
    std::array<group_place, max_groups> groups{};
    /// Among its route's begun requests.
    group_place on_route{};
};

}  // namespace sluice::detail
