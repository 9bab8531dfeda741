#include <boost/describe.hpp>

#include "calling_server.hpp"

namespace sluice::testing {
namespace {

BOOST_DEFINE_ENUM_CLASS(currency, euro, yen)

struct quote {
    std::string sku;
    int cents = 0;
};
BOOST_DESCRIBE_STRUCT(quote, (), (sku, cents))

/// Its upstream answers with the request's method, target and body.
struct echoing_server : calling_server {
    echoing_server() : calling_server{""} {
        other.replace_with([](const outgoing_request& asked) {
            return std::string{asked.method()} + ' ' + std::string{asked.target()} +
                   std::string{asked.body()};
        });
        start();
    }
};

TEST_CASE("a struct goes to an upstream as JSON, and its answer comes back as a struct") {
    test_server backend;
    backend.post("/base/v1/{sku}", [](path<"sku"> sku, json<quote> given, const request& req) {
        CHECK(req.header("Content-Type") == "application/json");
        CHECK(req.header("Accept") == "application/json");
        return quote{*sku, given->cents + 1};
    });
    backend.start();
    calling_server server{backend.url() + "/base/"};
    server.get("/quote/{sku}", [&](path<"sku"> sku) -> task<quote> {
        const quote offered{"", 41};
        co_return co_await server.other.post<quote>("/v1/{}", *sku, offered);
    });
    CHECK(server.fetch("/quote/a%2Fb%3F").body == R"({"sku":"a/b?","cents":42})");
}

TEST_CASE("values stay in their place in a path or a query") {
    echoing_server server;
    upstream& other = server.other;
    CHECK(sync_wait(other.get<std::string>("/a/{}/b?q={}&r={}", "x/y?z#@ %41\r\n", "1&admin=1", "")) ==
          "GET /a/x%2Fy%3Fz%23%40%20%2541%0D%0A/b?q=1%26admin%3D1&r=");
    CHECK(sync_wait(other.del<std::string>("/{}/{}/{}/{}", -7, 1.5, true, currency::yen)) ==
          "DELETE /-7/1.5/true/yen");
    CHECK(sync_wait(other.get<std::string>("/files/{...}", "a/b c/\xFF")) == "GET /files/a/b%20c/%FF");
    CHECK(sync_wait(other.get<std::string>("/?up={}", "..")) == "GET /?up=..");
    CHECK(sync_wait(other.post<std::string>("/{}/cancel", 7)) == "POST /7/cancel");
    CHECK(sync_wait(other.put<std::string>("/{}", 7, std::vector{1, 2})) == "PUT /7[1,2]");

    outgoing_request asked{"GET", "/search"};
    asked.add_query("a b", "c+d");
    asked.add_query("page", 2);
    CHECK(asked.target() == "/search?a%20b=c%2Bd&page=2");
    CHECK_THROWS_AS(asked.set_header("Name", "a\r\nInjected: 1"), std::invalid_argument);
    CHECK_THROWS_AS((outgoing_request{"GET /x", "/"}), std::invalid_argument);
}

TEST_CASE("a value that would name another path is the client's mistake") {
    echoing_server server;
    for (const std::string value : {"", ".", "..", "../admin", "a/../../b", "..\\admin", "a/."}) {
        CAPTURE(value);
        CHECK_THROWS_AS(std::ignore = server.other.get("/users/{}/name", value), problem);
    }
    CHECK(sync_wait(server.other.get<std::string>("/{}", "a..b")) == "GET /a..b");
    CHECK(server.fetch("/call/a/%2e%2e%2Fb").status == 400);
    CHECK(server.attempts("2xx") == 1);
}

TEST_CASE("JSON that does not fit says where, in the log and not to the client") {
    calling_server server{""};
    server.other.replace_with(
        [](const outgoing_request&) { return R"({"sku": "a", "cents": "many", "new": 1})"; });
    server.get("/quote", [&] { return server.other.get<quote>("/v1/{}?key={}", "private", "secret"); });
    const http_response answer = server.fetch("/quote");
    CHECK(answer.status == 502);
    CHECK(answer.body == R"({"title":"Bad Gateway","status":502})");
    CHECK(server.logged.count("GET /v1/{} at the upstream 'other' gave JSON that does not fit") == 1);
    CHECK(server.logged.count("cents") == 1);
    CHECK(server.logged.count("secret") == 0);
}

TEST_CASE("a status that is not 2xx is an error with the answer, unless the result is a response") {
    calling_server server{"", {{"upstreams.other.retries", 0}}};
    server.other.replace_with([](const outgoing_request& asked) {
        return response{"inside"}.set_status(
            static_cast<status>(std::stoi(std::string{asked.target().substr(1)})));
    });
    server.start();
    CHECK(sync_wait(server.other.get("/404")).code() == status::not_found);
    try {
        sync_wait(server.other.get<void>("/409"));
        FAIL("it did not throw");
    } catch (const upstream_error& error) {
        CHECK(error.why() == upstream_failure::status);
        CHECK(error.answer()->body() == "inside");
    }
    for (const auto& [given, expected] :
         {std::pair{302, 502}, {401, 502}, {500, 502}, {429, 503}, {503, 503}, {504, 504}}) {
        const http_response answer = server.fetch("/call/" + std::to_string(given));
        CHECK(answer.status == expected);
        CHECK(answer.header("Retry-After").empty() == (expected != 503));
        CHECK_FALSE((answer.mentions("inside") || answer.mentions("other")));
    }
}

TEST_CASE("calls work from every kind of handler, on every local backend") {
    for (const char* backend : {"priority", "sharded", "host", "inline"}) {
        CAPTURE(backend);
        test_server remote;
        remote.start();
        calling_server server{remote.url(), {{"executors.default.backend", backend}}};
        const auto ask = [&] { return server.other.get<std::string>("/fields"); };
        const auto ask_and_wait = [&] { return sync_wait(ask()); };
        executor& workers = server.executor();
        server.use(request_id());
        server.get("/light", ask);
        server.get("/heavy", {.executor = "default"}, ask);
        server.get("/plain", {.executor = "default"}, ask_and_wait);
        server.get("/step", [&] { return workers.run(ask_and_wait); });
        server.get("/inner-step", {.executor = "default"}, [&] { return workers.run(ask_and_wait); });
        server.get("/both", {.executor = "default"}, [&]() -> task<std::string> {
            const auto [first, second] = co_await when_all(ask(), ask());
            co_return first.substr(0, second.size());
        });
        server
            .group("/wrapped",
                   [&](request&, next inner) -> task<response> {
                       const std::string seen = co_await ask();
                       response answer = co_await inner();
                       co_return answer.set_body(seen);
                   })
            .get("", [] { return ""; });
        for (const char* route :
             {"/light", "/heavy", "/plain", "/step", "/inner-step", "/both", "/wrapped"}) {
            CAPTURE(route);
            CHECK(server.connect().get(route, "X-Request-Id: r7\r\n").mentions("X-Request-Id=r7;"));
        }
        CHECK(has(ask_and_wait(), "x-envoy-expected-rq-timeout-ms="));
    }
}

TEST_CASE("sync_wait in a light handler is a mistake that names its cure") {
    echoing_server server;
    calling_server light{""};
    light.other.replace_with(server);
    light.get("/blocks", [&] { return sync_wait(light.other.get("/hello")); });
    CHECK(light.fetch("/blocks").status == 500);
    CHECK(light.logged.count("make the route heavy") == 1);
}

#ifdef SLUICE_WITH_SQLITE3
TEST_CASE("a background job's call carries the trace of the request that submitted it") {
    scripted_upstream remote;
    calling_server server{remote.url(), {{"jobs.store", "memory"}}};
    server.use(traceparent());
    server.post("/later", {.executor = "default"},
                background([&] { return sync_wait(server.other.get("/x")); }));
    const http_response accepted = server.connect().post("/later", "");
    http_client caller = remote.accept();
    CHECK(field_in(read_request(caller), "traceparent") == accepted.header("traceparent"));
    caller.send(answer_text(200));
}
#endif

TEST_CASE("another app can stand in for an upstream, with no socket and neither app started") {
    test_server backend;
    backend.post("/heavy", {.executor = "default"},
                 [](const request& req) { return std::to_string(req.body().size()); });
    backend.get("/endless", [] { return stream([] { return std::optional{std::string(1000, 'x')}; }); });
    calling_server server{"", {{"upstreams.other.max_response_bytes", 1'000'000}}};
    server.other.replace_with(backend);
    test_client client{server};
    CHECK(client.get("/call/hello").body() == "hello");
    CHECK(client.post("/call/heavy", std::string(300'000, 'x')).body() == "300000");
    CHECK(client.get("/call/missing").code() == status::bad_gateway);
    CHECK(client.get("/call/endless").code() == status::bad_gateway);
    CHECK(server.attempts("invalid") == 1);
}

TEST_CASE("an app that stands in for an upstream sees its caller give up, and is waited for") {
    test_server backend;
    std::atomic<bool> was_stopped{false};
    gate& begun = backend.make_gate();
    begun.open();
    backend.get("/slow", {.executor = "default"}, [&](const std::stop_token& stop) {
        begun.pass();
        wait_for_stop(stop);
        was_stopped = true;
    });
    {
        calling_server server{""};
        server.other.replace_with(backend);
        http_client client = server.begin("/call/slow");
        begun.wait_for_arrivals(1);
    }
    CHECK(was_stopped);
}

}  // namespace
}  // namespace sluice::testing
