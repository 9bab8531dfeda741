#include "fairness/flow_table.hpp"

#include <algorithm>

namespace sluice::detail {

flow& flow_table::find(const client_share::key_type& key, job_kind kind) {
    client_share& client = find_client(key);
    const auto found = std::ranges::find(client.flows, kind, &flow::kind);
    return found != client.flows.end() ? *found : client.flows.emplace_front(client, kind, routes_[kind]);
}

client_share& flow_table::find_client(const client_share::key_type& key) {
    if (const auto found = clients_.find(key); found != clients_.end()) {
        client_share& known = *found->second;
        if (known.unfinished_jobs == 0) {
            idle_.splice(idle_.end(), idle_, idle_.iterator_to(known));
        }
        return known;
    }
    while (idle_.size() >= max_idle_clients) {
        const client_share::key_type oldest = idle_.front().key;
        idle_.pop_front();
        clients_.erase(oldest);
    }
    client_share& added = *clients_.emplace(key, std::make_unique<client_share>(key)).first->second;
    idle_.push_back(added);
    return added;
}

void flow_table::pin(client_share& client) noexcept {
    if (client.unfinished_jobs++ == 0) {
        idle_.erase(idle_.iterator_to(client));
    }
}

void flow_table::unpin(client_share& client) noexcept {
    if (--client.unfinished_jobs == 0) {
        idle_.push_back(client);
    }
}

}  // namespace sluice::detail
