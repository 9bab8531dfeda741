#include <sluice/middleware/traceparent.hpp>
#include <sluice/server/parameters.hpp>
#include <sluice/server/upstream.hpp>

#include "routes.hpp"

namespace reference {

void add_upstream_routes(sluice::app& app) {
    sluice::upstream& other = app.upstream("reference", "http://127.0.0.1:8081");
    app.group("", sluice::traceparent()).get("/upstream/{rest...}", [&other](sluice::path<"rest"> rest) {
        return other.get("/{...}", *rest);
    });
}

}  // namespace reference
