#include <thread>

#include "routes.hpp"

namespace reference {
namespace {

sluice::response echo_slowly(const sluice::request& req, sluice::progress done, const std::stop_token& stop) {
    using clock = std::chrono::steady_clock;
    const std::chrono::milliseconds length{req.query<std::uint32_t>("ms").value_or(0)};
    const clock::time_point began = clock::now();
    for (auto now = began; now < began + length && !stop.stop_requested(); now = clock::now()) {
        done.report(std::chrono::duration<double>{now - began} / length);
        std::this_thread::sleep_until(std::min(now + std::chrono::milliseconds{10}, began + length));
    }
    return {req.body(), sluice::media::binary};
}

}  // namespace

void add_background_routes(sluice::app& app) {
    app.post("/background/echo", {.executor = "default", .idempotent = true},
             sluice::background(echo_slowly));
    app.post("/background/once", {.executor = "default"}, sluice::background(echo_slowly));
}

}  // namespace reference
