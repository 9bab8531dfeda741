#include <algorithm>

#include "queue/job_queue.hpp"

namespace sluice::detail {

namespace {

/// How much a client or a flow has of whichever the queue lacks.
std::size_t amount(const load& waiting, job_outcome lack) noexcept {
    return lack == job_outcome::bytes_full ? waiting.bytes : waiting.jobs;
}

flow* heaviest_flow(client_share* client, job_outcome lack) noexcept {
    return client
               ? &client->routes.largest([lack](const fair_node& each) { return amount(each.waiting, lack); })
               : nullptr;
}

}  // namespace

job_queue::room_request job_queue::room_for(const job_options& options, std::size_t bytes) const noexcept {
    // The job's own bound stops the queue from growing, but does not shrink it.
    const std::size_t unfinished = waiting_total_.jobs + running_.jobs;
    const std::size_t queued = unfinished - std::min(unfinished, workers());
    return {bytes, std::min(policy_.max_queue, std::max<std::size_t>(options.max_queue, queued))};
}

/// Counts only the waiting jobs of level `from` and above.
std::optional<job_outcome> job_queue::lack_of_room(room_request wanted, priority from) const noexcept {
    const load ahead = from == priority::lowest ? waiting_total_ : waiting(from);
    const std::size_t unfinished = ahead.jobs + running_.jobs;
    if (unfinished < workers()) {
        return std::nullopt;
    }
    if (unfinished - workers() >= wanted.max_queue) {
        return job_outcome::queue_full;
    }
    if (ahead.bytes + wanted.bytes > policy_.max_queue_bytes) {
        return job_outcome::bytes_full;
    }
    return std::nullopt;
}

/// Nothing if the job fits, or could once others are shed.
std::optional<job_outcome> job_queue::refusal_for_room(const flow& arriving, room_request wanted) noexcept {
    const std::optional<job_outcome> lack = lack_of_room(wanted, arriving.client->key.level);
    return lack && !peer_victim(arriving, wanted.bytes, *lack) ? lack : std::nullopt;
}

std::optional<job_outcome> job_queue::make_room(const flow& arriving, room_request wanted,
                                                ended_jobs& shed) noexcept {
    while (const std::optional<job_outcome> lack = lack_of_room(wanted, priority::lowest)) {
        flow* victim = lower_victim(arriving.client->key.level, *lack);
        victim = victim ? victim : peer_victim(arriving, wanted.bytes, *lack);
        if (!victim) {
            return lack;
        }
        shed_newest(*victim, shed);
    }
    return std::nullopt;
}

/// The heaviest flow of the lowest level below `level` that has more than its reserved places.
flow* job_queue::lower_victim(priority level, job_outcome lack) noexcept {
    for (std::size_t lower = 0; lower < index_of(level); ++lower) {
        if (waiting_[lower].jobs > reserved_jobs()) {
            return heaviest_flow(heaviest_client(lower, lack), lack);
        }
    }
    return nullptr;
}

/// A flow that would still have more than the arriving one after that has taken its place.
flow* job_queue::peer_victim(const flow& arriving, std::size_t bytes, job_outcome lack) noexcept {
    const client_share& own = *arriving.client;
    const std::size_t level = index_of(own.key.level);
    const std::size_t added = amount({1, bytes}, lack);
    if (client_share* const other = heaviest_client(level, lack);
        policy_.is_fair && other &&
        static_cast<double>(amount(other->waiting, lack)) / other->weight >
            static_cast<double>(amount(own.waiting, lack) + added) / own.weight) {
        return heaviest_flow(other, lack);
    }
    if (flow* const sibling = own.waiting.jobs > 0 ? heaviest_flow(arriving.client, lack) : nullptr;
        sibling && amount(sibling->waiting, lack) > amount(arriving.waiting, lack) + added) {
        return sibling;
    }
    for (std::size_t higher = level + 1; higher < priority_count && waiting_[level].jobs < reserved_jobs();
         ++higher) {
        if (waiting_[higher].jobs > reserved_jobs()) {
            return heaviest_flow(heaviest_client(higher, lack), lack);
        }
    }
    return nullptr;
}

/// Null if the level is empty. Only the search by bytes looks at every client, and few fit when bytes run
/// out.
client_share* job_queue::heaviest_client(std::size_t level, job_outcome lack) noexcept {
    clients_by_size& clients = clients_[level];
    if (clients.empty()) {
        return nullptr;
    }
    if (lack != job_outcome::bytes_full) {
        return &*clients.rbegin();
    }
    return &*std::ranges::max_element(clients, {}, [](const client_share& each) {
        return static_cast<double>(each.waiting.bytes) / each.weight;
    });
}

/// A least share of the workers is no use to a level that cannot get into the queue.
std::size_t job_queue::reserved_jobs() const noexcept {
    return has_least_shares()
               ? (policy_.max_queue * static_cast<std::size_t>(policy_.min_share_percent) + 99) / 100
               : 0;
}

void job_queue::shed_newest(flow& victim, ended_jobs& shed) noexcept {
    auto& job = static_cast<job_record&>(victim.jobs.back());
    dequeue(job);
    release(job);
    if (job.try_end_waiting(job_outcome::shed)) {
        shed.add(job);
    }
}

}  // namespace sluice::detail
