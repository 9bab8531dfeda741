#include "routes.hpp"

namespace reference {

void add_compressed_routes(sluice::app& app) {
    try {
        app.group("/compressed", sluice::compression()).get("/{n}", [](const sluice::request& req) {
            return std::string(req.param<std::uint32_t>("n"), 'x');
        });
    } catch (const sluice::config_error& not_built) {
        app.log().warn(not_built.what());
    }
}

}  // namespace reference
