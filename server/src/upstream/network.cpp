#include "upstream/network.hpp"

namespace sluice::detail {

void network_usage::on_lookup_abandoned(async::time_point now) {
    const std::scoped_lock lock{mutex_};
    if (abandoned_lookups_++ == 0) {
        counted_since_ = now;
    }
}

bool network_usage::may_look_up(async::time_point now) {
    constexpr std::chrono::seconds usual_resolver_timeout{10};
    constexpr std::size_t max_abandoned = 64;
    const std::scoped_lock lock{mutex_};
    if (now - counted_since_ > usual_resolver_timeout) {
        abandoned_lookups_ = 0;
    }
    return abandoned_lookups_ < max_abandoned;
}

#ifndef SLUICE_WITH_LIBCURL

http_url parse_url(const std::string&) {
    throw std::invalid_argument{"this build of sluice has no upstreams: it needs SLUICE_WITH_LIBCURL"};
}

http_url resolve_url(const std::string& base, const std::string&) {
    return parse_url(base);
}

bool is_proxy_url(const std::string&) {
    return true;
}

std::unique_ptr<transfer> start_network_transfer(const transfer_setup&,
                                                 const std::shared_ptr<network_usage>&) {
    throw std::logic_error{"no URL can have been accepted without libcurl"};
}

#endif

}  // namespace sluice::detail
