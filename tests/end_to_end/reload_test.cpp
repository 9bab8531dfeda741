#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include <sluice/threadpool/detail/scheduling.hpp>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

/// What a test sees of the backend "watched", which runs jobs inline. It must outlive the app.
struct backend_watch {
    std::atomic<int> started = 0;
    std::atomic<int> running = 0;
    std::function<void()> on_start = [] {};
    std::string destroyed_on;

    void add_to(app& server) {
        server.backends().add("watched",
                              [this](const backend_setup&) { return std::make_unique<watched>(*this); });
    }

private:
    class watched final : public backend {
    public:
        explicit watched(backend_watch& watch) : watch_{&watch} {}
        ~watched() override {
            if (started_) {
                watch_->destroyed_on = own_thread_name();
                --watch_->running;
            }
        }
        void start() override {
            watch_->on_start();
            started_ = true;
            ++watch_->started;
            ++watch_->running;
        }
        void submit(ticket work) override { work(); }
        [[nodiscard]] std::size_t concurrency() const noexcept override { return 1; }

    private:
        backend_watch* watch_;
        bool started_ = false;
    };
};

const options::assignment on_watched{"executors.default.backend", "watched"};

void add_backend_route(test_server& server) {
    server.get("/backend", {.executor = "default"}, [](const request& req) { return req.backend(); });
}

TEST_CASE("after a reload, new and waiting work goes to the new backend") {
    test_server server{{one_worker}};
    worker_hold hold{server};
    add_backend_route(server);
    hold.take();
    http_client queued = server.begin("/backend");

    server.reload(test_settings({{"executors.default.backend", "sharded"}}));
    CHECK(queued.read().body == "sharded");
    CHECK(server.fetch("/backend").body == "sharded");
}

TEST_CASE("a reload changes threads and limits") {
    test_server server{{one_worker, {"executors.default.max_queue", 0}}};
    worker_hold hold{server};
    add_backend_route(server);
    hold.take();
    expect_busy(server.fetch("/backend"), "max_queue");
    SUBCASE("threads") {
        server.reload(test_settings({{"executors.default.threads", 2}, {"executors.default.max_queue", 0}}));
        CHECK(server.fetch("/backend").status == 200);
    }
    SUBCASE("limits") {
        server.reload(test_settings({one_worker, {"executors.default.max_queue", 1}}));
        http_client queued = server.begin("/backend");
        expect_busy(server.fetch("/backend"), "max_queue");
        hold.release();
        CHECK(queued.read().status == 200);
    }
}

TEST_CASE("a backend is replaced only if its effective settings change, and dies off the I/O threads") {
    backend_watch watch;
    test_server server{{on_watched}};
    watch.add_to(server);
    server.start();
    server.reload();
    const int usual_nice = threadpool::detail::nice_below_io_threads();
    server.reload(test_settings(
        {on_watched, {"executors.default.nice", usual_nice}, {"executors.default.max_queue", 7}}));
    CHECK(watch.started == 1);

    server.reload(test_settings({on_watched, {"executors.default.threads", 3}}));
    CHECK(watch.started == 2);
    wait_until([&] { return watch.running == 1; });
    CHECK(watch.destroyed_on == "sluice-control");
}

TEST_CASE("requests are served while a new backend is starting") {
    backend_watch watch;
    test_server server;
    gate& starting = server.make_gate();
    watch.on_start = starting.task();
    watch.add_to(server);
    add_backend_route(server);
    server.get("/step", [&]() -> task<> { co_await server.executor().run([] {}); });
    server.post("/reload", {.executor = "default"}, [&] { server.reload(test_settings({on_watched})); });
    http_client reloader = server.begin("/reload", "POST");
    starting.wait_for_arrivals(1);

    CHECK(server.fetch("/backend").body == "priority");
    CHECK(server.fetch("/step").status == 204);
    starting.open();
    CHECK(reloader.read().status == 204);
    CHECK(server.fetch("/backend").body == "watched");
}

TEST_CASE("a reload that fails changes nothing") {
    backend_watch watch;
    watch.on_start = [] { throw std::runtime_error{"no licence"}; };
    const options::assignment images{"executors.images.threads", 1};
    const options::assignment sharded{"executors.default.backend", "sharded"};
    test_server server{{images}};
    watch.add_to(server);
    add_backend_route(server);
    server.get("/image", {.executor = "images"}, [] {});
    server.start();

    const auto expect_failure = [&](overrides changes, const char* part) {
        CHECK_THROWS_WITH(server.reload(test_settings(changes)), doctest::Contains{part});
        CHECK(server.fetch("/backend").body == "priority");
        CHECK(server.fetch("/image").status == 204);
    };
    expect_failure({sharded, {"executors.images.threads", 0}}, "executors.images.threads");
    expect_failure({sharded, images, {"server.prot", 1}}, "server.prot");
    expect_failure({sharded}, "GET /image");
    expect_failure({sharded, {"executors.images.backend", "watched"}}, "no licence");
}

TEST_CASE("a reload names the changes that need a restart, and applies the rest") {
    test_server server{{{"shop.name", "corner"}}};
    CHECK(server.settings().get("shop.name", "") == "corner");
    add_backend_route(server);
    server.start();
    server.reload();
    CHECK(server.logged.count("need a restart") == 0);

    server.reload(test_settings(
        {{"shop.name", "mall"}, {"limits.body_bytes", 1}, {"executors.default.backend", "inline"}}));
    CHECK(server.logged.count("need a restart: shop.name, limits.body_bytes") == 1);
    CHECK(server.logged.count("executors.") == 0);
    CHECK(server.connect().post("/echo", "long").body == "long");
    CHECK(server.fetch("/backend").body == "inline");
}

TEST_CASE("only an app that is serving can reload") {
    test_server server;
    CHECK_THROWS_AS(server.reload(), std::logic_error);
    server.start();
    server.stop();
    server.wait();
    CHECK_THROWS_AS(server.reload(), std::logic_error);
}

TEST_CASE("no request is lost while backends are swapped under load") {
    const auto on = [](const char* backend) {
        return test_settings({{"server.io_threads", 2},
                              {"executors.default.backend", backend},
                              {"executors.default.nice", 0}});
    };
    test_server server{{{"server.io_threads", 2}, {"executors.default.nice", 0}}};
    server.post("/heavy", {.executor = "default"}, [](const request& req) { return req.body(); });
    server.start();
    const std::jthread swapper{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            for (const char* backend : {"sharded", "inline", "priority"}) {
                server.reload(on(backend));
            }
        }
    }};
    from_threads(4, [&] {
        http_client client{server.port()};
        for (int count = 0; count < 100 || server.logged.count("reloaded") < 12; ++count) {
            CHECK(client.post("/heavy", std::to_string(count)).body == std::to_string(count));
        }
    });
}

std::size_t threads_named(std::string_view prefix) {
    std::size_t count = 0;
    for (const auto& thread : std::filesystem::directory_iterator{"/proc/self/task"}) {
        std::string name;
        std::ifstream{thread.path() / "comm"} >> name;
        count += name.starts_with(prefix) ? 1U : 0U;
    }
    return count;
}

TEST_CASE("reloads in a row neither multiply the threads nor run more jobs at once") {
    test_server server{{{"executors.default.threads", 2}}};
    worker_hold hold{server};
    add_backend_route(server);
    hold.take();
    hold.take();
    std::vector<http_client> waiting;
    for (int count = 0; count < 40; ++count) {
        waiting.push_back(server.begin("/backend"));
        server.reload(
            test_settings({{"executors.default.backend", count % 2 == 0 ? "sharded" : "priority"}}));
    }
    wait_until([] { return threads_named("default-") <= 4; });
    CHECK(server.executor().running() == 2);
    hold.release();
    for (http_client& client : waiting) {
        CHECK(client.read().status == 200);
    }
    wait_until([] { return threads_named("default-") == 2; });
}

TEST_CASE("the threads of an executor that a reload removes come to an end") {
    test_server server{{{"executors.spare.threads", 3}}};
    server.start();
    wait_until([] { return threads_named("spare-") == 3; });
    server.reload(test_settings());
    wait_until([] { return threads_named("spare-") == 0; });
    CHECK(server.fetch("/hello").status == 200);
}

}  // namespace
}  // namespace sluice::testing
