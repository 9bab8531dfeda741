// A handler that crashes, hangs or leaks costs one request.

#include <csignal>
#include <filesystem>

#include <fmt/format.h>
#include <sys/wait.h>

#include <sluice/server/snapshot.hpp>

#include "processes/isolated_server.hpp"

namespace sluice::testing {
namespace {

constexpr double mib = 1 << 20U;

TEST_CASE("a crash fails its request, and neither a running one nor a later one") {
    isolated_server server;
    const remote_gate gate;
    http_client neighbour = server.begin("/held" + gate.query());
    std::optional<remote_gate::visitor> handler = gate.await_visitor();

    const http_response crashed = server.fetch("/crash/abort");
    CHECK(crashed.status == 500);
    CHECK(server.logged.count("[" + crashed.header("X-Request-Id") + "] in GET, POST /crash/{how}") == 1);
    CHECK(server.logged.count("crashed with SIGABRT") == 1);
    CHECK(server.fetch("/crash/exit").status == 500);
    CHECK(server.logged.count("exited with the status 3") == 1);
    CHECK(server.worker() != handler->pid);
    handler.reset();
    CHECK(neighbour.read().status == 200);
    wait_until([&] { return server.restarts("crash") == 2; });
}

TEST_CASE("a crash does not cut off the stream of another request") {
    isolated_server server{{one_worker}, clock_kind::manual};  // Workers that start slowly get no extra one.
    for (const std::string route : streaming_routes) {
        http_client reader = server.begin(route + "1000");
        wait_until([&] { return !reader.is_quiet(); });
        CHECK(server.fetch("/crash/abort").status == 500);
        CHECK(reader.read().body.size() == 1000 * line_bytes);
    }
}

TEST_CASE("a stream whose worker is killed is visibly cut off") {
    isolated_server server;
    const remote_gate gate;
    for (const std::string route : streaming_routes) {
        http_client reader = server.begin(route + "2" + gate.query());
        const remote_gate::visitor producer = gate.await_visitor();
        ::kill(producer.pid, SIGKILL);
        CHECK_THROWS(reader.read());
    }
}

TEST_CASE("a producer that hangs is killed once its client has left") {
    isolated_server server;
    const remote_gate gate;
    for (const std::string route : streaming_routes) {
        http_client reader = server.begin(route + "2" + gate.query());
        const remote_gate::visitor producer = gate.await_visitor();
        reader.reset();
        wait_until([&] { return has_ended(producer.pid); });
    }
}

TEST_CASE("a client that leaves cannot cut off the stream of another") {
    isolated_server server{
        {{"executors.default.threads", 2}, {"limits.memory_bytes", 500'000}}};  // No room for extras.
    const remote_gate gate;
    const http_client reader = server.begin("/awaited-lines/1" + gate.query());
    const remote_gate::visitor producer = gate.await_visitor();
    std::deque<http_client> leavers;
    std::deque<remote_gate::visitor> handlers;
    while (leavers.size() < 2) {
        leavers.push_back(server.begin("/held" + gate.query()));
        handlers.push_back(gate.await_visitor());
    }
    REQUIRE(handlers.back().pid == producer.pid);
    leavers.back().reset();
    server.settle();
    leavers.front().reset();
    wait_until([&] { return has_ended(handlers.front().pid); });
    CHECK(!has_ended(producer.pid));
}

TEST_CASE("a process that a worker has forked does not hide its death") {
    isolated_server server{{one_worker}};
    const pid_t worker = std::stoi(server.fetch("/fork").body);
    ::kill(worker, SIGKILL);
    CHECK(server.connect().post("/mirror", "once").body == "once");
}

TEST_CASE("a stop does not wait for a worker that is starting") {
    const temporary_folder folder;
    const remote_gate gate;
    isolated_server server{{one_worker, {"test.folder", folder.path()}, {"server.drain_grace_ms", 1}}};
    server.start();
    folder.write("gate", std::to_string(gate.port()));
    CHECK(server.fetch("/crash/abort").status == 500);
    const remote_gate::visitor successor = gate.await_visitor();
    http_client client = server.begin("/held");
    server.stop();
    CHECK(client.read().status == 503);
    server.wait();
    CHECK(has_ended(successor.pid));
}

TEST_CASE("a request that its worker has never read goes to another") {
    isolated_server server{{one_worker}};
    const pid_t worker = server.worker();
    ::kill(worker, SIGSTOP);
    siginfo_t stopped{};
    REQUIRE(::waitid(P_PID, static_cast<id_t>(worker), &stopped, WSTOPPED | WNOWAIT) == 0);
    http_client client = server.begin("/mirror", "POST", "once");
    wait_until([&] { return server.executor().running() == 1; });
    ::kill(worker, SIGKILL);
    CHECK(client.read().body == "once");
}

TEST_CASE("the request that crashes a batch is found") {
    isolated_server server{{one_worker}};
    const remote_gate gate;
    const auto run_together = [&](std::initializer_list<int> numbers) {
        const http_client first = server.begin("/held" + gate.query());
        std::deque<http_client> clients;
        std::optional<remote_gate::visitor> busy = gate.await_visitor();
        for (const int number : numbers) {
            clients.push_back(server.begin("/batch?n=" + std::to_string(number)));
        }
        busy.reset();
        std::string answers;
        for (http_client& each : clients) {
            const http_response answer = each.read();
            answers += (answer.status == 200 ? answer.body : std::to_string(answer.status)) + ';';
        }
        return answers;
    };
    CHECK(run_together({1, 2, 3}) == "1 of 3;2 of 3;3 of 3;");
    CHECK(run_together({1, 2, 13, 4}) == "1 of 2;2 of 2;500;4 of 1;");
}

TEST_CASE("a worker that cannot start fails the start or the reload, with its message") {
    const temporary_folder folder;
    folder.write("broken", "");
    const char* const message =
        "a worker process of the executor 'default' cannot start: the model is broken";
    CHECK_THROWS_WITH(isolated_server({{"test.folder", folder.path()}}).start(), message);
    CHECK_THROWS_WITH(isolated_server({{"executors.default.max_worker_bytes", 1}}).start(),
                      doctest::Contains{"max_worker_bytes"});

    std::filesystem::remove(folder / "broken");
    isolated_server server{{one_worker, {"test.folder", folder.path()}}};
    const pid_t worker = server.worker();
    folder.write("broken", "");
    CHECK_THROWS_WITH(server.reload_with({{"executors.default.threads", 2}}), message);
    CHECK(server.worker() == worker);
}

TEST_CASE("a renewal replaces worker processes, unless their successors cannot start") {
    const temporary_folder folder;
    isolated_server server{{one_worker, {"test.folder", folder.path()}}};
    const pid_t first = server.worker();
    folder.write("broken", "");
    CHECK_THROWS_WITH(server.reload_with({{"executors.default.state_version", 2}}),
                      doctest::Contains{"the model is broken"});
    CHECK(server.worker() == first);
    std::filesystem::remove(folder / "broken");
    server.reload_with({{"executors.default.state_version", 2}});
    const pid_t second = server.worker();
    CHECK(second != first);
    CHECK(server.fetch("/renew").status == 204);
    CHECK(server.worker() != second);
}

TEST_CASE("a worker that cannot start later is tried again, and the server is not ready meanwhile") {
    const temporary_folder folder;
    isolated_server server{{one_worker, {"test.folder", folder.path()}}};
    server.start();
    folder.write("broken", "");
    CHECK(server.fetch("/crash/abort").status == 500);
    server.logged.wait_for("the model is broken", 2);
    CHECK(server.fetch("/readyz").status == 503);
    CHECK(server.fetch("/held").header("Refusal-Reason") == "no_workers");
    std::filesystem::remove(folder / "broken");
    wait_until([&] { return server.fetch("/readyz").body == "ready"; });
    CHECK(server.worker() != ::getpid());
}

TEST_CASE("a handler hears why it should stop, and keeps its worker") {
    isolated_server server{{one_worker}};
    const remote_gate gate;
    http_client client = server.begin("/stopped" + gate.query(), "POST");
    const pid_t worker = gate.await_visitor().pid;
    client.reset();
    CHECK(gate.await_visitor().pid == worker);
    CHECK(server.worker() == worker);
}

TEST_CASE("a handler that goes on beyond its route's deadline is killed") {
    isolated_server server{{one_worker}, clock_kind::manual};
    const remote_gate gate;
    http_client client = server.begin("/late" + gate.query(), "POST");
    const remote_gate::visitor handler = gate.await_visitor();
    server.advance(10s);
    CHECK(client.read().status == 504);
    server.advance(500ms);
    CHECK(server.worker() != handler.pid);
    CHECK(has_ended(handler.pid));
    CHECK(server.logged.count("beyond its deadline") == 1);
}

TEST_CASE("a client can have a read killed, but a write only if its route says so") {
    isolated_server server{{{"executors.default.threads", 3}}, clock_kind::manual};
    const remote_gate gate;
    http_client leaver = server.begin("/held" + gate.query(), "POST");
    std::optional<remote_gate::visitor> left = gate.await_visitor();
    leaver.reset();
    http_client hasty = server.connect();
    hasty.send(request_text("POST", "/held" + gate.query(), "grpc-timeout: 1S\r\n"));
    std::optional<remote_gate::visitor> hurried = gate.await_visitor();
    server.advance(1h);
    CHECK(hasty.read().status == 504);

    // By the time that these have been killed, the writes would have been too.
    for (const auto& [method, route] : {std::pair{"GET", "/held"}, {"POST", "/abandonable"}}) {
        http_client client = server.begin(route + gate.query(), method);
        const remote_gate::visitor handler = gate.await_visitor();
        client.reset();
        wait_until([&] { return has_ended(handler.pid); });
    }
    CHECK(!has_ended(left->pid));
    CHECK(!has_ended(hurried->pid));
    left.reset();
    hurried.reset();
}

TEST_CASE("a handler that outlasts a drain is killed") {
    isolated_server server{{{"server.drain_grace_ms", 1}}};
    const remote_gate gate;
    http_client client = server.begin("/held" + gate.query(), "POST");
    const remote_gate::visitor handler = gate.await_visitor();
    server.stop();
    CHECK(client.read().status == 500);
    server.wait();
    wait_until([&] { return has_ended(handler.pid); });
}

TEST_CASE("a worker that has grown is replaced between jobs, and killed far beyond that") {
    isolated_server server{{one_worker}};
    server.start();
    const double usual = server.metric(R"(sluice_executor_process_bytes{executor="default"})");
    REQUIRE(usual > 0);
    const auto limit = static_cast<std::size_t>((usual + 48 * mib) / mib);
    server.reload_with({{"executors.default.max_worker_bytes", limit << 20U}});

    const remote_gate gate;
    const pid_t first = server.worker();
    wait_until([&] {
        const http_response answer = server.fetch("/grow/1");
        REQUIRE(answer.status == 200);
        return answer.body != std::to_string(first);
    });
    wait_until([&] { return has_ended(first); });

    CHECK(server.fetch(fmt::format("/grow/{}{}", 2 * limit + 16, gate.query())).status == 500);
    CHECK(server.logged.count("was killed: it had grown") == 1);
    CHECK(server.fetch("/held").status == 200);
    wait_until([&] { return server.restarts("memory") == 2; });
}

TEST_CASE("the dashboard finds a crash, with its route, and nothing else") {
    isolated_server server{{one_worker}, clock_kind::manual};
    server.serve_dashboard();
    CHECK(server.connect().post("/crash/abort", "").status == 500);
    wait_until([&] { return server.restarts("crash") == 1; });
    const std::vector<snapshot::finding> findings = server.snapshot().findings;
    REQUIRE(findings.size() == 1);
    CHECK(findings[0].kind == "crash");
    CHECK(findings[0].problem.ends_with(
        "lost 1 worker to a crash. That has failed 100% of the requests to POST /crash/{how}."));
}

}  // namespace
}  // namespace sluice::testing
