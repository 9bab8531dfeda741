// The server that conformance checks and benchmarks talk to. It uses only the public API.

#include "routes.hpp"

#ifdef SLUICE_REFERENCE_TBB
#include <tbb_backend.hpp>
#endif

int main(int argc, char** argv) {
#ifdef SLUICE_REFERENCE_JOBS
    sluice::app app{sluice::settings::from_command_line(argc, argv, {{"jobs.store", "memory"}})};
    reference::add_background_routes(app);
#else
    sluice::app app{sluice::settings::from_command_line(argc, argv)};
#endif
#ifdef SLUICE_REFERENCE_TBB
    app.backends().add<tbb_backend>("tbb");
#endif
    reference::add_upstream_routes(app);
    reference::add_light_routes(app);
    reference::add_heavy_routes(app);
    reference::add_cached_routes(app);
    reference::add_content_routes(app);
    reference::add_compressed_routes(app);
    reference::add_websocket_routes(app);
    app.serve_health();
    app.serve_metrics();
    app.serve_dashboard();
    return app.run();
}
