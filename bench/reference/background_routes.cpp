#include <filesystem>
#include <fstream>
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

std::string fail_at_first(const sluice::request& req, const sluice::current_job& job) {
    if (job.attempt <= req.query<int>("failures").value_or(0)) {
        throw std::runtime_error{"this attempt was asked to fail"};
    }
    return "done";
}

sluice::task<sluice::response> copy_to_file(const sluice::request& req, sluice::body_stream body,
                                            const sluice::current_job& job) {
    const std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("sluice-reference-" + job.id);
    std::ofstream copy{path, std::ios::binary};
    while (const std::optional<std::string_view> piece = co_await body.next()) {
        copy << *piece;
    }
    copy.close();
    sluice::response answer =
        copy ? sluice::file{path}.to_response(req) : sluice::problem{sluice::status::insufficient_storage};
    std::filesystem::remove(path);
    co_return answer;
}

}  // namespace

void add_background_routes(sluice::app& app) {
    app.post("/background/echo", {.executor = "default", .idempotent = true},
             sluice::background(echo_slowly));
    app.post("/background/once", {.executor = "default"}, sluice::background(echo_slowly));
    app.post("/background/flaky", {.executor = "default", .idempotent = true},
             sluice::background({.max_attempts = 3}, fail_at_first));
    app.post("/background/large", {.executor = "default", .max_body = std::uint64_t{1} << 30U},
             sluice::background(copy_to_file));
    app.group("/mine", two_users())
        .post("/echo", {.executor = "default", .idempotent = true}, sluice::background(echo_slowly));
}

}  // namespace reference
