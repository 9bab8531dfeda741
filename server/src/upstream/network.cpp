#include "upstream/network.hpp"

namespace sluice::detail {

namespace {

constexpr std::chrono::seconds usual_resolver_timeout{10};
constexpr std::chrono::milliseconds time_per_abandoned_lookup{150};

}  // namespace

void network_usage::on_lookup_abandoned(async::time_point now) {
    const std::scoped_lock lock{mutex_};
    lookups_paid_at_ =
        std::clamp(lookups_paid_at_, now, now + usual_resolver_timeout) + time_per_abandoned_lookup;
}

bool network_usage::may_look_up(async::time_point now) {
    const std::scoped_lock lock{mutex_};
    return lookups_paid_at_ < now + usual_resolver_timeout;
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
