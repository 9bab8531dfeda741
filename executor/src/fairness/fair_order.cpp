#include "fairness/fair_order.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {

flow& fair_order::flow_for(const client_share::key_type& client, job_kind kind, double weight,
                           std::uint64_t name) {
    flow& found = flows_.find(client, kind, name);
    if (found.client->waiting.jobs == 0) {
        found.client->weight = weight;
    }
    return found;
}

flow& fair_order::admitting_flow_for(const job_options& options, flow& its_flow) {
    return options.began_as ? flows_.find(its_flow.client->key, *options.began_as, its_flow.name) : its_flow;
}

lane& fair_order::lane_for(const lane_key& key) {
    lane& found = lanes_[key];
    found.key = key;
    return found;
}

void fair_order::erase_if_unused(lane& candidate) noexcept {
    if (const lane_key key = candidate.key; key != usual_lane && candidate.is_unused()) {
        lanes_.erase(key);
    }
}

void fair_order::add(queue_entry& job, flow& its_flow, lane& its_lane) {
    client_share& client = *its_flow.client;
    job.its_flow = &its_flow;
    job.its_lane = &its_lane;
    flows_.pin(its_flow);
    flows_.pin(*job.admitting_flow);
    its_flow.jobs.push_back(job);
    overload.on_add(job);
    client.routes.add(its_flow, job.size);
    its_lane.at(job.order_level).clients.add(client, job.size);
    rank_by_size(client);
    waiting_[index_of(client.key.level)] += job.size;
    waiting_total_ += job.size;
}

void fair_order::remove(queue_entry& job) noexcept {
    overload.on_leave(job, false);
    dequeue(job);
    release(job);
}

void fair_order::start(queue_entry& job, bool takes_worker) noexcept {
    overload.on_leave(job, true);
    dequeue(job);
    client_share& client = *job.its_flow->client;
    job.its_lane->at(job.order_level).clients.on_start(client, job.size.cost);
    client.routes.on_start(*job.its_flow, job.size.cost);
    ++job.its_lane->running;
    job.size.jobs = takes_worker ? 1 : 0;
    running_ += job.size;
}

void fair_order::finish(queue_entry& job, async::duration cost) noexcept {
    lane& its_lane = *job.its_lane;
    client_share& client = *job.its_flow->client;
    its_lane.at(job.order_level).clients.on_finish(client, job.size.cost, cost);
    client.routes.on_finish(*job.its_flow, job.size.cost, cost);
    if (min_share_percent > 0) {
        its_lane.settle_shares(job.order_level, cost, min_share_percent);
    }
    overload.on_finish(job, cost);
    --its_lane.running;
    running_ -= job.size;
    release(job);
}

queue_entry* fair_order::next(lane::level_queue& level) noexcept {
    return level.jobs() == 0
               ? nullptr
               : &overload.choose(static_cast<queue_entry&>(level.clients.next().routes.next().jobs.front()));
}

client_share* fair_order::heaviest_client(std::size_t level, std::size_t load::* measure) noexcept {
    clients_by_size& clients = clients_[level];
    if (clients.empty()) {
        return nullptr;
    }
    if (measure == &load::jobs) {
        return &*clients.rbegin();
    }
    return &*std::ranges::max_element(clients, {}, [measure](const client_share& each) {
        return static_cast<double>(each.waiting.*measure) / each.weight;
    });
}

std::vector<queue_entry*> fair_order::all_waiting() {
    std::vector<queue_entry*> all;
    all.reserve(waiting_total_.jobs);
    for (clients_by_size& level : clients_) {
        for (client_share& client : level) {
            for (fair_node& each : client.routes) {
                for (flow_entry& job : static_cast<flow&>(each).jobs) {
                    all.push_back(&static_cast<queue_entry&>(job));
                }
            }
        }
    }
    return all;
}

load fair_order::waiting_from(priority level) const noexcept {
    if (level == priority::lowest) {
        return waiting_total_;
    }
    load sum;
    for (std::size_t index = index_of(level); index < priority_count; ++index) {
        sum += waiting_[index];
    }
    return sum;
}

void fair_order::dequeue(queue_entry& job) noexcept {
    flow& its_flow = *job.its_flow;
    client_share& client = *its_flow.client;
    its_flow.jobs.erase(its_flow.jobs.iterator_to(job));
    client.routes.remove(its_flow, job.size);
    job.its_lane->at(job.order_level).clients.remove(client, job.size);
    rank_by_size(client);
    waiting_[index_of(client.key.level)] -= job.size;
    waiting_total_ -= job.size;
}

void fair_order::rank_by_size(client_share& client) noexcept {
    clients_by_size& by_size = clients_[index_of(client.key.level)];
    if (client.size_hook.is_linked() && (client.waiting.jobs == 0 || by_size.size() > 1)) {
        by_size.erase(by_size.iterator_to(client));
    }
    if (!client.size_hook.is_linked() && client.waiting.jobs > 0) {
        by_size.insert(client);
    }
}

/// Parts a job that is neither waiting nor running from its flow and its lane, which may then be destroyed.
void fair_order::release(queue_entry& job) noexcept {
    flows_.unpin(*std::exchange(job.its_flow, nullptr));
    flows_.unpin(*std::exchange(job.admitting_flow, nullptr));
    erase_if_unused(*std::exchange(job.its_lane, nullptr));
}

}  // namespace sluice::detail
