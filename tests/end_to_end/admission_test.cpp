#include <array>
#include <set>

#include <sluice/async/timeout.hpp>

#include "worker_hold.hpp"

namespace sluice::testing {
namespace {

priority level_in_path(const request& req) {
    return static_cast<priority>(req.param<int>("level"));
}

TEST_CASE("beyond max_queue a request is refused at once, and those that wait are served") {
    for (const char* backend : {"priority", "sharded"}) {
        CAPTURE(backend);
        test_server server{
            {one_worker, {"executors.default.backend", backend}, {"executors.default.max_queue", 2}}};
        worker_hold hold{server};
        server.get("/work", {.executor = "default"}, [] {});
        hold.take();
        http_client first = server.begin("/work");
        http_client second = server.begin("/work");
        http_client refused = server.connect();
        expect_busy(refused.get("/work"), "executors.default.max_queue");

        hold.release();
        CHECK(first.read().status == 204);
        CHECK(second.read().status == 204);
        CHECK(refused.get("/work").status == 204);
        CHECK(server.jobs("ran") == 4);
        CHECK(server.jobs("refused_queue") == 1);
    }
}

TEST_CASE("with max_queue = 0 only an idle worker takes a request") {
    test_server server{{{"executors.default.max_queue", 0}}};
    worker_hold hold{server};
    server.get("/work", {.executor = "default"}, [] {});
    hold.take();
    CHECK(server.fetch("/work").status == 204);
    hold.take();
    expect_busy(server.fetch("/work"), "executors.default.max_queue");
    hold.release();
}

TEST_CASE("the queue is bounded by default") {
    test_server server;
    server.start();
    const std::string effective = server.settings().to_toml();
    CHECK(effective.find("max_queue = 1024\n") != std::string::npos);
    CHECK(effective.find("max_queue_bytes = 268435456\n") != std::string::npos);
}

TEST_CASE("max_queue_bytes bounds what waits, but not what can run at once") {
    test_server server{{one_worker, {"executors.default.max_queue_bytes", 3000}}};
    worker_hold hold{server};
    server.post("/work", {.executor = "default"}, [] {});
    CHECK(server.connect().post("/work", std::string(5000, 'x')).status == 204);

    hold.take();
    const std::string body(2000, 'x');
    http_client large = server.begin("/work", "POST", body);
    expect_busy(server.connect().post("/work", body), "executors.default.max_queue_bytes");
    http_client small = server.begin("/work", "POST", "x");
    hold.release();
    CHECK(large.read().status == 204);
    CHECK(small.read().status == 204);
    CHECK(server.jobs("refused_bytes") == 1);
}

TEST_CASE("a route's requests in flight are bounded by its own limit, or else by the server's") {
    test_server server{{{"limits.route_in_flight", 2}, {"executors.default.threads", 4}}};
    gate& work = server.make_gate();
    server.get("/own", {.executor = "default", .max_in_flight = 1}, work.task());
    server.get("/usual", {.executor = "default"}, work.task());
    std::array accepted{server.begin("/own"), server.begin("/usual"), server.begin("/usual")};
    expect_busy(server.fetch("/own"), "max_in_flight");
    expect_busy(server.fetch("/usual"), "limits.route_in_flight");

    work.open();
    for (http_client& client : accepted) {
        CHECK(client.read().status == 204);
    }
    CHECK(server.fetch("/own").status == 204);
    CHECK(server.fetch("/usual").status == 204);
}

TEST_CASE("an upload is in flight from its head until its client leaves") {
    test_server server;
    server.post("/one", {.max_in_flight = 1}, [] {});
    http_client slow = server.connect();
    slow.send(request_text("POST", "/one", "Content-Length: 2\r\n") + "a");
    server.settle();
    expect_busy(server.connect().post("/one", "ab"), "max_in_flight");
    slow.reset();
    server.settle();
    CHECK(server.connect().post("/one", "ab").status == 204);
}

TEST_CASE("waiting work runs by priority, the route's or the request's") {
    for (const char* backend : {"priority", "sharded"}) {
        CAPTURE(backend);
        std::string order;
        test_server server{{one_worker, {"executors.default.backend", backend}}};
        worker_hold hold{server};
        server.get("/at/{level}", {.executor = "default", .priority = level_in_path},
                   [&](const request& req) { order += req.param("level"); });
        server.get("/high", {.executor = "default", .priority = priority::high}, [&] { order += "3"; });
        server.get("/normal", {.executor = "default"}, [&] { order += "2"; });
        hold.take();
        std::array clients{server.begin("/at/1"), server.begin("/at/0"), server.begin("/normal"),
                           server.begin("/at/4"), server.begin("/high")};
        hold.release();
        for (http_client& client : clients) {
            CHECK(client.read().status == 204);
        }
        CHECK(server.jobs("ran") == 6);
        CHECK(order == "43210");
    }
}

TEST_CASE("a priority that cannot be computed is the answer, and one beyond the scale is the highest") {
    test_server server{{one_worker, {"executors.default.max_queue", 1}}};
    worker_hold hold{server};
    server.get("/at/{level}", {.executor = "default", .priority = level_in_path}, [] {});
    CHECK(server.fetch("/at/urgent").status == 400);
    hold.take();
    http_client highest = server.begin("/at/4");
    expect_busy(server.fetch("/at/200"), "max_queue");
    hold.release();
    CHECK(highest.read().status == 204);
    CHECK(server.fetch("/at/200").status == 204);
}

TEST_CASE("in a full queue a higher level displaces the newest of the lowest, and an equal one does not") {
    test_server server{{one_worker, {"executors.default.max_queue", 3}}};
    worker_hold hold{server};
    server.get("/at/{level}", {.executor = "default", .priority = level_in_path}, [] {});
    hold.take();
    http_client older = server.begin("/at/1");
    http_client newer = server.begin("/at/1");
    http_client normal = server.begin("/at/2");
    expect_busy(server.fetch("/at/1"), "executors.default.max_queue");

    http_client urgent = server.begin("/at/3");
    expect_busy(newer.read(), "executors.default.max_queue");
    hold.release();
    for (http_client* client : {&older, &normal, &urgent}) {
        CHECK(client->read().status == 204);
    }
    CHECK(server.jobs("shed") == 1);
    CHECK(server.jobs("ran") == 4);
}

TEST_CASE("work is displaced for bytes too, but not for a request that would still not fit") {
    test_server server{{one_worker, {"executors.default.max_queue_bytes", 3000}}};
    worker_hold hold{server};
    server.post("/at/{level}", {.executor = "default", .priority = level_in_path}, [] {});
    hold.take();
    http_client low = server.begin("/at/0", "POST", std::string(2000, 'x'));
    expect_busy(server.connect().post("/at/4", std::string(4000, 'x')), "max_queue_bytes");
    CHECK(server.jobs("shed") == 0);

    http_client urgent = server.begin("/at/4", "POST", std::string(2000, 'x'));
    expect_busy(low.read(), "max_queue_bytes");
    hold.release();
    CHECK(urgent.read().status == 204);
}

TEST_CASE("the tickets of low jobs that were cancelled do not keep out a higher level") {
    for (const bool with_affinity : {false, true}) {
        CAPTURE(with_affinity);
        test_server server{{one_worker, {"executors.default.max_queue", 4}}};
        worker_hold hold{server};
        server.get("/at/{level}", {.executor = "default", .priority = level_in_path}, [] {});
        const auto new_key = [with_affinity, count = std::make_shared<int>()](const request&) {
            return with_affinity ? std::to_string(++*count) : "";
        };
        server.get("/impatient", {.priority = priority::low, .affinity = new_key},
                   [&]() -> task<> { co_await with_timeout(server.executor().run([] {}), 0s); });
        hold.take();
        http_client impatient = server.connect();
        for (int count = 0; count < 4200; ++count) {
            impatient.get("/impatient");
        }
        http_client urgent = server.begin("/at/4");
        hold.release();
        CHECK(urgent.read().status == 204);
    }
}

TEST_CASE("an affinity key keeps related work on one sharded worker") {
    test_server server{{{"executors.default.backend", "sharded"}, {"executors.default.threads", 3}}};
    server.get("/user/{name}",
               {.executor = "default", .affinity = [](const request& req) { return req.param("name"); }},
               own_thread_name);
    http_client client = server.connect();
    std::set<std::string> workers;
    for (int user = 0; user < 20; ++user) {
        const std::string target = "/user/" + std::to_string(user);
        const std::string worker = client.get(target).body;
        CHECK(client.get(target).body == worker);
        CHECK(server.fetch(target).body == worker);
        workers.insert(worker);
    }
    CHECK(workers.size() == 3);
}

}  // namespace
}  // namespace sluice::testing
