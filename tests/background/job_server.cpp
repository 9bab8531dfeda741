// The process that test_stores.py starts and kills.

#include <csignal>
#include <filesystem>
#include <fstream>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// A job adds its body to the file `runs`, and answers with its principal and its body. With `?until=NAME`,
/// it first waits for a file of that name. So does the hook of `/hooked`, which adds to `ends`.
TEST_CASE("be a job server" * doctest::skip()) {
    std::signal(SIGXFSZ, SIG_IGN);
    const std::array arguments{"server", "--worker"};
    const bool is_worker =
        std::getenv("AS_WORKER") != nullptr;  // NOLINT(concurrency-mt-unsafe): no thread yet
    app served{settings::from_command_line(is_worker ? 2 : 1, arguments.data(), test_settings({one_worker}))};
    const auto note_run = [](const request& req, attached<principal> who, const std::stop_token& stop) {
        std::ofstream{"runs", std::ios::app} << std::string{req.body().substr(0, 100)} + '\n';
        if (const std::optional<std::string> file = req.query("until")) {
            wait_until([&] { return stop.stop_requested() || std::filesystem::exists(*file); });
        }
        return who->name + ": " + std::string{req.body()};
    };
    served.use(bearer_auth({.tokens = {{"ada", "secret-of-ada"}, {"bob", "secret-of-bob"}}}));
    served.post("/again", {.executor = "default", .idempotent = true}, background(note_run));
    const auto note_end = [](const job_info& job) {
        std::ofstream{"ends", std::ios::app} << "/jobs/" + job.id + '\n';
        wait_until([] { return std::filesystem::exists("released"); });
    };
    served.post("/hooked", {.executor = "default", .max_body = 9000},
                background({.on_end = note_end}, note_run));
    served.post(
        "/second", {.executor = "default"}, background([](const request& req, const current_job& job) {
            return job.attempt < 2 ? throw problem{status::conflict, "not yet"} : std::string{req.body()};
        }));
    if (served.settings().get("test.has_once", true)) {
        served.post("/once", {.executor = "default"}, background(note_run));
    }
    CHECK(served.run() == 0);
}

}  // namespace
}  // namespace sluice::testing
