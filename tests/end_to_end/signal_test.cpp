#include <array>
#include <csignal>
#include <future>
#include <thread>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/lowered_limit.hpp"
#include "support/settings_file.hpp"
#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

/// Calls `run()` on a thread of its own. Once it is made, this process's signals go to the app.
class running_app {
public:
    explicit running_app(app& server) : server_{&server} {
        server.on_start([this] { started_.set_value(); });
        exit_status_ = std::async(std::launch::async, [&server] { return server.run(); });
        started_.get_future().wait();
    }
    ~running_app() { server_->stop(); }

    int exit_status() { return exit_status_.get(); }

private:
    app* server_;
    std::promise<void> started_;
    std::future<int> exit_status_;
};

TEST_CASE("SIGHUP reads the file again, and an invalid one changes nothing") {
    const std::string fixed = "server.port = 0\nserver.io_threads = 1\n";
    const settings_file file{fixed};
    const captured_log logged;
    app server{settings::from_file(file.path()), {.log = logged.logger()}};
    server.get("/backend", {.executor = "default"}, [](const request& req) { return req.backend(); });
    const running_app running{server};
    http_client client{server.port()};
    CHECK(client.get("/backend").body == "priority");

    const auto reload_with = [&](const std::string& text, std::string_view logged_part) {
        file.write(fixed + text);
        kill(getpid(), SIGHUP);
        logged.wait_for(logged_part);
        return client.get("/backend").body;
    };
    CHECK(reload_with("executors.default.backend = 'sharded'", "were reloaded") == "sharded");
    CHECK(reload_with("executors.default.backend = 'pigeon'", "sluice.toml:3: executors.default.backend") ==
          "sharded");
    CHECK(reload_with("\n[executors", "sluice.toml:4") == "sharded");
    CHECK(logged.count("nothing has changed") == 2);
}

TEST_CASE("SIGTERM lets accepted work finish, and run() then gives 0") {
    test_server server{{one_worker}};
    worker_hold hold{server};
    server.get("/work", {.executor = "default"}, [] {});
    running_app running{server};
    http_client idle = server.connect();
    hold.take();
    http_client queued = server.begin("/work");

    kill(getpid(), SIGTERM);
    CHECK(idle.closed_by_server());
    hold.release();
    CHECK(queued.read().status == 204);
    CHECK(running.exit_status() == 0);
}

// It ends its process, so only the next test runs it.
TEST_CASE("child: two signals during a request" * doctest::skip()) {
    test_server server;
    worker_hold hold{server};
    running_app running{server};
    hold.take();
    kill(getpid(), SIGINT);
    server.logged.wait_for("stopping");
    kill(getpid(), SIGTERM);
    FAIL("run() returned " << running.exit_status());
}

TEST_CASE("a second signal ends the process at once") {
    std::array<std::string, 4> words{"/proc/self/exe", "--no-skip", "--minimal",
                                     "--test-case=child: two signals*"};
    const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(),
                                         nullptr};
    pid_t child = 0;
    REQUIRE(posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0);
    int ending = 0;
    REQUIRE(waitpid(child, &ending, 0) == child);
    CHECK(WIFEXITED(ending));
    CHECK(WEXITSTATUS(ending) == 128 + SIGTERM);
}

TEST_CASE("run() raises the limit on descriptors, unless it is told not to, and start() never does") {
    const lowered_limit lowered{RLIMIT_NOFILE, 500};
    const auto soft_limit = [] {
        rlimit allowed{};
        ::getrlimit(RLIMIT_NOFILE, &allowed);
        return allowed.rlim_cur;
    };
    test_server{}.start();
    CHECK(soft_limit() == 500);
    for (const bool raises : {false, true}) {
        test_server server{{{"server.raise_descriptor_limit", raises}}};
        const running_app running{server};
        CHECK((soft_limit() > 500) == raises);
    }
}

}  // namespace
}  // namespace sluice::testing
