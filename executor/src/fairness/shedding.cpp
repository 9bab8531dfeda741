#include <algorithm>

#include <sluice/executor/detail/batch.hpp>

#include "fairness/admission_policy.hpp"

namespace sluice::detail {
namespace {

/// Whichever the queue lacks.
std::size_t load::* measure_for(job_outcome lack) noexcept {
    return lack == job_outcome::bytes_full ? &load::bytes : &load::jobs;
}

flow* heaviest_flow(client_share* client, std::size_t load::* measure) noexcept {
    return client
               ? &client->routes.largest([measure](const fair_node& each) { return each.waiting.*measure; })
               : nullptr;
}

}  // namespace

admission_policy::room_request admission_policy::room_for(const job_options& options,
                                                          std::size_t bytes) const noexcept {
    // The job's own bound stops the queue from growing, but does not shrink it.
    const std::size_t queued =
        order_->unfinished_jobs() - std::min(order_->unfinished_jobs(), served_by.workers);
    return {bytes, std::min(limits.max_queue, std::max<std::size_t>(options.max_queue, queued))};
}

/// Counts only the waiting jobs of level `from` and above.
std::optional<job_outcome> admission_policy::lack_of_room(room_request wanted, priority from) const noexcept {
    const load ahead = order_->waiting_from(from);
    const std::size_t unfinished = ahead.jobs + order_->running().jobs;
    if (unfinished < served_by.workers) {
        return std::nullopt;
    }
    if (unfinished - served_by.workers >= wanted.max_queue) {
        return job_outcome::queue_full;
    }
    if (ahead.bytes + wanted.bytes > limits.max_queue_bytes) {
        return job_outcome::bytes_full;
    }
    return std::nullopt;
}

/// Nothing if the job fits, or could once others are shed.
std::optional<job_outcome> admission_policy::refusal_for_room(const flow& arriving,
                                                              room_request wanted) const noexcept {
    const std::optional<job_outcome> lack = lack_of_room(wanted, arriving.client->key.level);
    return lack && !peer_victim(arriving, wanted.bytes, *lack) ? lack : std::nullopt;
}

/// The heaviest flow of the lowest level that has more than its reserved places, or else a peer.
flow* admission_policy::victim_for(const flow& arriving, room_request wanted,
                                   job_outcome lack) const noexcept {
    for (std::size_t lower = 0; lower < index_of(arriving.client->key.level); ++lower) {
        if (order_->waiting_at(lower).jobs > reserved_jobs()) {
            return heaviest_flow(order_->heaviest_client(lower, measure_for(lack)), measure_for(lack));
        }
    }
    return peer_victim(arriving, wanted.bytes, lack);
}

/// A flow that would still have more than the arriving one after that has taken its place.
flow* admission_policy::peer_victim(const flow& arriving, std::size_t bytes,
                                    job_outcome lack) const noexcept {
    const client_share& own = *arriving.client;
    const std::size_t level = index_of(own.key.level);
    const auto measure = measure_for(lack);
    const std::size_t added = load{1, bytes}.*measure;
    if (client_share* const other = order_->heaviest_client(level, measure);
        other && static_cast<double>(other->waiting.*measure) / other->weight >
                     static_cast<double>(own.waiting.*measure + added) / own.weight) {
        return heaviest_flow(other, measure);
    }
    if (flow* const sibling = own.waiting.jobs > 0 ? heaviest_flow(arriving.client, measure) : nullptr;
        sibling && sibling->waiting.*measure > arriving.waiting.*measure + added) {
        return sibling;
    }
    for (std::size_t higher = level + 1;
         higher < priority_count && order_->waiting_at(level).jobs < reserved_jobs(); ++higher) {
        if (order_->waiting_at(higher).jobs > reserved_jobs()) {
            return heaviest_flow(order_->heaviest_client(higher, measure), measure);
        }
    }
    return nullptr;
}

queue_entry* admission_policy::newest_to_lose(flow& victim) noexcept {
    const auto found = std::find_if(victim.jobs.rbegin(), victim.jobs.rend(), [](const flow_entry& each) {
        return !static_cast<const queue_entry&>(each).is_protected;
    });
    return found == victim.jobs.rend() ? nullptr : &static_cast<queue_entry&>(*found);
}

/// Worker processes may serve other fronts too, so there it is only what this one has.
std::size_t admission_policy::places_for(const queue_entry& job) const noexcept {
    const batch_member* const member = job.submission.options.batch;
    const std::size_t all = served_by.workers * (member ? member->function->max_size : 1);
    return std::max<std::size_t>(served_by.is_local ? all : std::min(all, order_->running().jobs), 1);
}

overload_rule::excess admission_policy::excess_for(const queue_entry& job,
                                                   std::size_t places) const noexcept {
    const client_share* const heaviest =
        order_->heaviest_client(index_of(job.admitting_flow->client->key.level), &load::jobs);
    return order_->overload.excess_for(job, heaviest, places, served_by.is_local);
}

std::optional<job_outcome> admission_policy::judge_ahead(queue_entry& stand_in,
                                                         async::time_point now) noexcept {
    if (!served_by.has_queue) {
        return std::nullopt;
    }
    const std::size_t places = places_for(stand_in);
    order_->overload.on_arrival(stand_in, now, places);
    if (excess_for(stand_in, places).refuses_arrival) {
        return job_outcome::shed;
    }
    const room_request room = room_for(stand_in.submission.options, 0);
    if (const std::optional<job_outcome> lack = lack_of_room(room, priority::lowest);
        lack && (!victim_for(*stand_in.admitting_flow, room, *lack) ||
                 lack_of_room({0, 2 * room.max_queue}, priority::lowest))) {
        return lack;
    }
    stand_in.started = now;
    order_->overload.on_leave(stand_in, true);
    return std::nullopt;
}

/// A least share of the workers is no use to a level that cannot get into the queue.
std::size_t admission_policy::reserved_jobs() const noexcept {
    return (limits.max_queue * static_cast<std::size_t>(order_->min_share_percent) + 99) / 100;
}

}  // namespace sluice::detail
