#include "transport/connection_limit.hpp"

#include <algorithm>

#include <sys/resource.h>

namespace sluice::detail {

namespace {

/// The rest of the descriptors are for upstreams, for files, for the application, and for refusing
/// connections.
std::size_t descriptors_for_connections(std::size_t for_upstreams) noexcept {
    rlimit allowed{};
    ::getrlimit(RLIMIT_NOFILE, &allowed);
    const auto all = static_cast<std::size_t>(allowed.rlim_cur);
    return all - std::min(all / 2, std::clamp<std::size_t>(all / 16, 128, 4096) + for_upstreams);
}

}  // namespace

void connection_limit::configure(const limits& bounds) noexcept {
    max_ = bounds.connections > 0 ? bounds.connections
                                  : descriptors_for_connections(bounds.upstream_connections);
    max_per_client_ = bounds.connections_per_client;
}

bool connection_limit::is_reached_by(const ip_address& client) {
    const std::scoped_lock lock{mutex_};
    const auto found = by_client_.find(client.client_prefix());
    return found != by_client_.end() && found->second >= max_per_client_;
}

void connection_limit::add_for(const ip_address& client) {
    const std::scoped_lock lock{mutex_};
    ++by_client_[std::string{client.client_prefix()}];
}

void connection_limit::remove_for(const ip_address& client) noexcept {
    const std::scoped_lock lock{mutex_};
    if (const auto found = by_client_.find(client.client_prefix()); --found->second == 0) {
        by_client_.erase(found);
    }
}

}  // namespace sluice::detail
