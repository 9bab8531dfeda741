#pragma once

#include <sluice/sluice.hpp>

namespace reference {

inline sluice::middleware two_users() {
    return sluice::bearer_auth({.tokens = {{"first", "first-token"}, {"second", "second-token"}}});
}

void add_light_routes(sluice::app& app);
void add_heavy_routes(sluice::app& app);
void add_cached_routes(sluice::app& app);
void add_background_routes(sluice::app& app);
void add_upstream_routes(sluice::app& app);
void add_content_routes(sluice::app& app);
void add_compressed_routes(sluice::app& app);
void add_websocket_routes(sluice::app& app);

}  // namespace reference
