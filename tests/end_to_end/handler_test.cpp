#include <stdexcept>

#include <sys/resource.h>

#include <sluice/async/timer.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

bool is_io_thread(const std::string& name) {
    return name.starts_with("sluice-io-");
}

task<std::string> thread_after_waiting() {
    co_await async::sleep_for(1ms);
    co_return own_thread_name();
}

/// Adds `handler` in its four forms, and returns their paths.
template <class Handler>
std::vector<std::string> add_in_every_form(test_server& server, Handler handler) {
    const auto coroutine = [handler](const request& req) -> task<response> {
        co_await async::sleep_for(1ms);
        co_return handler(req);
    };
    server.route("GET, POST", "/light", handler);
    server.route("GET, POST", "/light-task", coroutine);
    server.route("GET, POST", "/heavy", {.executor = "default"}, handler);
    server.route("GET, POST", "/heavy-task", {.executor = "default"}, coroutine);
    return {"/light", "/light-task", "/heavy", "/heavy-task"};
}

TEST_CASE("light handlers run on the I/O thread, and heavy ones on the backend in the settings") {
    for (const std::string backend : {"priority", "sharded", "host", "inline"}) {
        CAPTURE(backend);
        test_server server{{{"executors.default.backend", backend}}};
        server.get("/light", own_thread_name);
        server.get("/light-task", thread_after_waiting);
        server.get("/heavy", {.executor = "default"}, own_thread_name);
        server.get("/heavy-task", {.executor = "default"}, thread_after_waiting);
        server.get("/backend", {.executor = "default"}, [](const request& req) { return req.backend(); });

        CHECK(server.fetch("/light").body == "sluice-io-0");
        CHECK(server.fetch("/light-task").body == "sluice-io-0");
        CHECK(server.fetch("/backend").body == backend);
        for (const char* target : {"/heavy", "/heavy-task"}) {
            const http_response answer = server.fetch(target);
            CHECK(answer.status == 200);
            CHECK(is_io_thread(answer.body) == (backend == "inline"));
        }
    }
}

TEST_CASE("the I/O thread writes a heavy answer, not the worker") {
    for (const std::string backend : {"priority", "sharded", "host"}) {
        test_server server{{{"executors.default.backend", backend}, {"executors.default.threads", 1}}};
        gate& first_job = server.make_gate();
        gate& next_job = server.make_gate();
        gate& io_thread = server.make_gate();
        server.get("/first", {.executor = "default"}, first_job.task());
        server.get("/next", {.executor = "default"}, next_job.task());
        server.get("/hold", io_thread.task());

        http_client first = server.connect();
        http_client next = server.connect();
        http_client holder = server.connect();
        first.send(request_text("GET", "/first"));
        first_job.wait_for_arrivals(1);
        next.send(request_text("GET", "/next"));
        server.settle();
        holder.send(request_text("GET", "/hold"));
        io_thread.wait_for_arrivals(1);

        first_job.open();
        next_job.wait_for_arrivals(1);  // So the only worker has done all that it does for the first.
        CHECK(first.is_quiet());
        io_thread.open();
        CHECK(first.read().status == 204);
    }
}

TEST_CASE("a busy executor holds up neither light routes nor another executor") {
    test_server server{{{"executors.default.threads", 1}, {"executors.other.threads", 1}}};
    gate& work = server.make_gate();
    server.get("/busy", {.executor = "default"}, work.task());
    server.get("/other", {.executor = "other"}, [] { return "other"; });
    http_client client = server.connect();
    client.send(request_text("GET", "/busy"));
    work.wait_for_arrivals(1);
    CHECK(server.fetch("/hello").body == "hello");
    CHECK(server.fetch("/other").body == "other");
}

TEST_CASE("workers have the nice value in the settings") {
    test_server server{{{"executors.default.nice", 19}}};
    const auto own_nice = [] { return std::to_string(getpriority(PRIO_PROCESS, 0)); };
    server.get("/light", own_nice);
    server.get("/heavy", {.executor = "default"}, own_nice);
    CHECK(server.fetch("/light").body == own_nice());
    CHECK(server.fetch("/heavy").body == "19");
}

TEST_CASE("pipelined answers keep their order around a slow one, and those before it do not wait") {
    test_server server;
    gate& work = server.make_gate();
    server.get("/slow", {.executor = "default"}, work.task());
    http_client client = server.connect();
    client.send(request_text("GET", "/say/before") + request_text("GET", "/slow") +
                request_text("GET", "/say/after") + "\1");
    CHECK(client.read().body == "before");
    server.settle();
    CHECK(client.is_quiet());
    work.open();
    CHECK(client.read().status == 204);
    CHECK(client.read().body == "after");
    expect_refusal(client, 400);
}

TEST_CASE("every form of handler sees its own request in a pipeline") {
    test_server server;
    const auto paths = add_in_every_form(server, [](const request& req) {
        return req.query("q").value().append(req.header("x-word").value()).append(req.body());
    });
    http_client client = server.connect();
    for (const std::string& path : paths) {
        client.send(request_text("GET", path + "?q=a", "X-Word: b\r\n") +
                    request_text("POST", path + "?q=c", "X-Word: d\r\n", path));
    }
    for (const std::string& path : paths) {
        CHECK(client.read().body == "ab");
        CHECK(client.read().body == "cd" + path);
    }
}

TEST_CASE("a request outlives later reads, and its client, while a heavy handler has it") {
    test_server server;
    gate& work = server.make_gate();
    server.post("/keep/{name}", {.executor = "default"}, [&](const request& req) {
        work.pass();
        server.log().warn("kept " + req.param("name").append(req.header("A").value()).append(req.body()));
    });
    http_client client = server.connect();
    client.send(request_text("POST", "/keep/a", "A: b\r\n", "c"));
    work.wait_for_arrivals(1);
    client.reset();
    server.connect().post("/echo", std::string(1000, 'x'));
    server.settle();
    work.open();
    server.logged.wait_for("kept");
    CHECK(server.logged.count("kept abc") == 1);
}

TEST_CASE("a handler that throws gives a 500, with the detail only in the log") {
    test_server server;
    const auto paths = add_in_every_form(server, [](const request& req) -> response {
        if (req.query("odd")) {
            throw 42;  // NOLINT(misc-throw-by-value-catch-by-reference)
        }
        throw std::runtime_error{"secret detail"};
    });
    http_client client = server.connect();
    for (const std::string& path : paths) {
        for (const char* query : {"", "?odd"}) {
            const http_response answer = client.get(path + query);
            CHECK(answer.status == 500);
            CHECK(answer.header("Content-Type") == "application/problem+json");
            CHECK(answer.body == R"({"title":"Internal Server Error","status":500})");
        }
    }
    CHECK(server.logged.count("secret detail") == paths.size());
}

TEST_CASE("a problem with an impossible status is the handler's own fault") {
    test_server server;
    server.get("/odd", [] { throw problem{status{42}}; });
    CHECK(server.fetch("/odd").status == 500);
    CHECK(server.logged.count("42 cannot be the status") == 1);
}

TEST_CASE("a problem that a handler throws is the answer") {
    test_server server;
    for (const std::string& path : add_in_every_form(
             server, [](const request&) -> response { throw problem{status::conflict, "\"a\" is taken"}; })) {
        const http_response answer = server.fetch(path);
        CHECK(answer.status == 409);
        CHECK(answer.body == R"({"title":"Conflict","status":409,"detail":"\"a\" is taken"})");
    }
}

TEST_CASE("a client's text cannot add a header field or a line of the log") {
    test_server server;
    server.get("/header/{text}",
               [](const request& req) { return response{}.set_header("A", req.param("text")); });
    server.get("/throw/{text}", [](const request& req) { throw std::runtime_error{req.param("text")}; });
    CHECK(server.fetch("/header/plain").header("A") == "plain");
    const http_response answer = server.fetch("/header/a%0D%0AB:%20b");
    CHECK(answer.status == 500);
    CHECK(answer.header("B") == "");

    server.fetch("/throw/a%0Asecond");
    CHECK(server.logged.count("second") == 1);
    CHECK(server.logged.count("\n") == 0);
}

}  // namespace
}  // namespace sluice::testing
