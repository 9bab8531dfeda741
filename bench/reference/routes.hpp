#pragma once

#include <sluice/sluice.hpp>

namespace reference {

void add_light_routes(sluice::app& app);
void add_heavy_routes(sluice::app& app);
void add_cached_routes(sluice::app& app);
void add_background_routes(sluice::app& app);
void add_upstream_routes(sluice::app& app);
void add_content_routes(sluice::app& app);
void add_compressed_routes(sluice::app& app);
void add_websocket_routes(sluice::app& app);

}  // namespace reference
