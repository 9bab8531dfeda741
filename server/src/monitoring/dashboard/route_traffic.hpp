#pragma once

#include <string>
#include <vector>

#include <sluice/server/snapshot.hpp>

#include "dispatch/failure.hpp"
#include "monitoring/dashboard/sample.hpp"

namespace sluice::detail {

/// The requests to one route that have failed in one way.
struct route_failures {
    /// As in "GET /echo". Empty for requests that have no route.
    std::string route;
    std::string pattern;
    failure what;
    /// Of the route's requests, or else of all.
    double share = 0;

    [[nodiscard]] bool were_late() const noexcept {
        return what.kind == failure_kind::timed_out || what.kind == failure_kind::hung_up;
    }
};

/// Whether a name such as "GET /echo" is that of a route with the pattern.
[[nodiscard]] inline bool is_route_with_pattern(std::string_view name, std::string_view pattern) noexcept {
    return name.substr(std::min(name.find('/'), name.size())) == pattern;
}

/// What has happened to each route's requests.
struct route_traffic {
    route_traffic(const sample_span& recent, const router& served,
                  std::span<const snapshot::notable_request> failed);

    /// The hundred busiest.
    std::vector<snapshot::traffic> routes;
    /// Of all routes. Hang-ups that are only changes of mind are left out.
    std::vector<route_failures> failures;
};

}  // namespace sluice::detail
