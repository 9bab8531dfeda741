#include <atomic>

#include <sluice/async/timeout.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/server/test_client.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// Wraps the answer's body in `name(...)`.
middleware wrapping(std::string name) {
    return [name = std::move(name)](request&, next rest) -> task<response> {
        response answer = co_await rest();
        co_return answer.set_body(name + "(" + std::string{answer.body()} + ")");
    };
}

task<response> marking(request&, next rest) {
    response answer = co_await rest();
    co_return answer.set_header("X-Marked", "yes");
}

struct visitor {
    std::string name;
};

struct out_of_stock : std::runtime_error {
    using std::runtime_error::runtime_error;
};

TEST_CASE("the first middleware that was added is outermost, whenever the routes were added") {
    test_server server;
    server.use(wrapping("a"));
    routes outer = server.group("/outer", wrapping("b"));
    routes inner = outer.group("/inner/", wrapping("c"));
    inner.get("/route", [] { return "handler"; });
    outer.use(wrapping("d"));
    server.use(wrapping("e"));
    outer.get("", [] { return "bare"; });
    CHECK(server.fetch("/outer/inner/route").body == "a(b(c(d(e(handler)))))");
    CHECK(server.fetch("/outer").body == "a(b(d(e(bare))))");
    CHECK(server.fetch("/hello").body == "a(e(hello))");
    CHECK(server.fetch("/nowhere").body.starts_with("a(e({"));
    CHECK(server.exchange(request_text("PUT", "/outer")).body.starts_with("a(b(d(e({"));
    CHECK_THROWS_AS(server.use(marking), std::logic_error);
}

TEST_CASE("a group's options are the defaults of its routes") {
    test_server server;
    routes heavy = server.group("/work", {.executor = "default", .max_body = 4});
    const auto backend = [](const request& req) { return std::string{req.backend()}; };
    heavy.post("/usual", backend);
    heavy.post("/own", {.executor = "", .max_body = 8}, backend);
    CHECK(server.connect().post("/work/usual", "1234").body == "priority");
    CHECK(server.connect().post("/work/usual", "12345").status == 413);
    const http_response light = server.connect().post("/work/own", "12345");
    CHECK(light.status == 200);
    CHECK(light.body == "");
}

TEST_CASE("middleware answers before the body is asked for, and the connection goes on") {
    test_server server;
    server.use([](request& req) -> std::optional<response> {
        return req.method() == "POST" ? std::optional<response>{status::unauthorized} : std::nullopt;
    });
    http_client patient = server.connect();
    CHECK(patient.exchange(request_text("POST", "/echo", "Expect: 100-continue\r\nContent-Length: 9\r\n"))
              .status == 401);
    CHECK(patient.closed_by_server());

    http_client hasty = server.connect();
    CHECK(hasty.post("/echo", request_text("GET", "/say/smuggled")).status == 401);
    CHECK(hasty.get("/hello").body == "hello");
}

TEST_CASE("middleware can wait and await a step, and what it attaches reaches a worker") {
    test_server server{{}, clock_kind::manual};
    executor& workers = server.executor();
    routes known = server.group("", [&workers](request& req, next rest) -> task<response> {
        co_await sleep_for(1s);
        std::string thread = co_await workers.run(own_thread_name);
        req.attach(visitor{std::move(thread)});
        co_return co_await rest();
    });
    const auto greet = [](attached<visitor> who, const request& req) {
        return who->name.substr(0, 7) + " " + std::string{req.body()};
    };
    known.post("/known", {.executor = "default"}, greet);
    server.post("/unknown", greet);
    http_client client = server.begin("/known", "POST", "body");
    CHECK(client.is_quiet());
    server.advance(1s);
    CHECK(client.read().body == "default body");
    CHECK(client.post("/unknown", "").status == 500);
    CHECK(server.logged.count("visitor>, which no middleware has attached") == 1);
}

TEST_CASE("whatever goes wrong further in passes out through the middleware") {
    test_server server{{{"limits.body_bytes", 4}}, clock_kind::manual};
    server.use(marking);
    gate& held = server.make_gate();
    server.get("/throw", [] { throw std::runtime_error{"secret"}; });
    server.get("/late", {.executor = "default", .deadline = 1s}, held.task());
    server
        .group("/twice",
               [](request&, next rest) -> task<response> {
                   co_await rest();
                   co_return co_await rest();
               })
        .get("", [] { return "once"; });

    const auto expect_marked = [](const http_response& answer, int status) {
        CHECK(answer.status == status);
        CHECK(answer.header("X-Marked") == "yes");
    };
    expect_marked(server.fetch("/throw"), 500);
    expect_marked(server.fetch("/twice"), 500);
    expect_marked(server.connect().post("/echo", "12345"), 413);
    expect_marked(server.exchange(request_text("POST", "/echo", "Transfer-Encoding: chunked\r\n") + "zz\r\n"),
                  400);
    http_client late = server.begin("/late");
    held.wait_for_arrivals(1);
    server.advance(1s);
    expect_marked(late.read(), 504);
}

TEST_CASE("a timeout in middleware stops the handler") {
    test_server server{{}, clock_kind::manual};
    server.use([](request&, next rest) { return with_timeout(rest(), 1s); });
    gate& stopped = server.make_gate();
    std::atomic<bool> begun{false};
    server.get("/slow", {.executor = "default"}, [&](const std::stop_token& stop) {
        begun = true;
        wait_for_stop(stop);
        stopped.pass();
    });
    http_client client = server.begin("/slow");
    wait_until([&] { return begun.load(); });
    server.advance(1s);
    CHECK(client.read().status == 504);
    stopped.wait_for_arrivals(1);
}

TEST_CASE("a client that resets while middleware waits never reaches the handler") {
    test_server server{{}, clock_kind::manual};
    std::atomic<int> seen{0};
    server
        .group("/wait",
               [&seen](request&, next rest) -> task<response> {
                   try {
                       co_await sleep_for(1h);
                   } catch (const cancelled&) {
                       seen = -1;
                   }
                   const response answer = co_await rest();
                   seen = static_cast<int>(answer.code());
                   co_return answer;
               })
        .get("", [] { return "reached"; });
    server.begin("/wait").reset();
    wait_until([&] { return seen > 0; });
    CHECK(seen == 499);
}

TEST_CASE("an application maps its own exceptions and replaces the error pages") {
    test_server server;
    server.on_exception<out_of_stock>(
        [](const out_of_stock& why) { return problem{status::conflict, why.what()}; });
    server.on_exception<std::domain_error>([](const std::domain_error&) { return "forgiven"; });
    server.on_problem([](const problem& what, const request& req) {
        return response{req.path() + ": " + std::string{what.detail()}, media::html};
    });
    server.get("/buy", {.executor = "default"}, [] { throw out_of_stock{"none left"}; });
    server.get("/domain", [] { throw std::domain_error{"x"}; });
    server.get("/other", [] { throw std::runtime_error{"secret"}; });

    const http_response bought = server.fetch("/buy");
    CHECK(bought.status == 409);
    CHECK(bought.body == "/buy: none left");
    CHECK(bought.header("Content-Type") == "text/html; charset=utf-8");
    CHECK(server.fetch("/domain").body == "forgiven");
    CHECK(server.fetch("/other").body == "/other: ");
    const http_response wrong = server.exchange(request_text("PUT", "/hello"));
    CHECK(wrong.status == 405);
    CHECK(wrong.header("Allow").starts_with("GET"));
    CHECK(server.exchange("nonsense\r\n\r\n").header("Content-Type").starts_with("text/html"));
}

TEST_CASE("the test client takes the real way, whether or not the app is serving") {
    test_server server;
    server.use(marking);
    server.post("/heavy/{word}", {.executor = "default"}, [](const request& req) {
        return req.param("word") + " " + std::string{req.backend()} + " " + req.client_address() + " " +
               std::to_string(req.body().size());
    });
    SUBCASE("serving") {
        server.start();
    }
    SUBCASE("not started") {}
    test_client client{server};
    const response answer = client.post("/heavy/a%20b", std::string(5'000'000, 'x'));
    CHECK(answer.body() == "a b priority 127.0.0.1 5000000");
    CHECK(answer.header("X-Marked") == "yes");
    CHECK(client.get("/fields", {{"A", "1"}}).body() == "A=1;");
    CHECK(client.send({.method = "HEAD", .target = "/hello"}).body() == "");
    CHECK(client.get("/nowhere").code() == status::not_found);
    CHECK_THROWS_AS(client.get("nowhere"), std::invalid_argument);
}

}  // namespace
}  // namespace sluice::testing
