#include <future>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <sluice/async/timer.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// An app in an Asio context that the test's thread runs.
struct asio_host {
    captured_log logged;
    boost::asio::io_context io{1};
    std::optional<app> server;

    explicit asio_host(overrides changes = {{"server.io_threads", 0}}) {
        server.emplace(test_settings(changes), app_options{.log = logged.logger(), .asio = &io});
        server->serve_metrics();
        server->get("/light", own_thread_name);
        server->get("/main", {.executor = "main"}, own_thread_name);
        server->get("/heavy", {.executor = "default"}, own_thread_name);
        server->get("/nap", []() -> task<> { co_await sleep_for(1ms); });
    }

    /// Whether `run()` returns for lack of work.
    bool runs_out_of_work() {
        io.restart();
        io.run_for(20s);
        return io.stopped();
    }

    http_response get(http_client& client, std::string_view target) {
        client.send(request_text("GET", target));
        wait_until([&] {
            io.poll();
            return !client.is_quiet();
        });
        return client.read();
    }
};

TEST_CASE("an app serves on its host's thread, whose run() returns once the app has stopped") {
    asio_host host;
    host.server->start();
    auto visit = std::async(std::launch::async, [&host, main = own_thread_name()] {
        http_client client{host.server->port()};
        CHECK(client.get("/light").body == main);
        CHECK(client.get("/main").body == main);
        CHECK(client.get("/heavy").body.starts_with("default-"));
        CHECK(client.get("/nap").status == 204);
        host.server->stop();
        CHECK(client.closed_by_server());
    });
    CHECK(host.runs_out_of_work());
    visit.get();
}

TEST_CASE("with I/O threads, the host runs only the executor main") {
    asio_host host{{{"server.io_threads", 1}}};
    host.server->start();
    http_client client{host.server->port()};
    CHECK(client.get("/light").body == "sluice-io-0");
    CHECK(host.get(client, "/main").body == own_thread_name());
    host.server->stop();
    CHECK(host.runs_out_of_work());
}

TEST_CASE("an app can be destroyed in any state of its host, which can then run again") {
    asio_host host;
    host.server->start();
    http_client client{host.server->port()};
    CHECK(host.get(client, "/nap").status == 204);
    client.send(request_text("GET", "/nap"));
    SUBCASE("while nobody runs it") {
        host.server.reset();
    }
    SUBCASE("after io.stop(), which stays in force") {
        host.io.stop();
        host.server.reset();
        CHECK(host.io.stopped());
    }
    SUBCASE("in one of its handlers") {
        boost::asio::post(host.io, [&] { host.server.reset(); });
        CHECK(host.runs_out_of_work());
    }
    CHECK(client.read().status == 204);

    bool ran = false;
    boost::asio::post(host.io, [&] { ran = true; });
    CHECK(host.runs_out_of_work());
    CHECK(ran);
}

TEST_CASE("an app that never starts leaves its host no work") {
    asio_host host;
    host.server.reset();
    CHECK(host.runs_out_of_work());
}

TEST_CASE("the host goes on serving after the app has been polled") {
    asio_host host{{{"server.io_threads", 1}}};
    host.server->start();
    host.server->poll();
    http_client client{host.server->port()};
    CHECK(host.get(client, "/main").status == 200);
    host.server->stop();
    wait_until([&] { return !host.server->poll(); });
    CHECK(host.runs_out_of_work());
}

TEST_CASE("the host's run() returns even if a handler ignores its stop token") {
    gate work;
    asio_host host{{{"server.io_threads", 0}, {"server.drain_grace_ms", 0}}};
    host.server->get("/stuck", {.executor = "default"}, [&] {
        host.server->stop();
        work.pass();
    });
    host.server->start();
    http_client client{host.server->port()};
    client.send(request_text("GET", "/stuck"));
    CHECK(host.runs_out_of_work());
    CHECK(host.logged.count("ignores its stop token") == 1);
    work.open();
    wait_until([&] {
        host.server->poll();
        return host.server->metrics().to_text().find(R"("default",outcome="ran"} 1)") != std::string::npos;
    });
}

}  // namespace
}  // namespace sluice::testing
