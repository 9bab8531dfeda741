#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// Leaves its name on the response. A request's query can have it refuse, or throw on either way.
struct marking_layer {
    std::optional<response> operator()(const request& req) const {
        if (req.query("throw_in") == name) {
            throw problem{status::conflict};
        }
        return req.query("refuse") == name ? std::optional{response{status::forbidden}} : std::nullopt;
    }
    void operator()(const request& req, response& answer) const {
        if (req.query("throw_out") == name) {
            throw problem{status::gone};
        }
        answer.add_header("Passed", name + (own_thread_name() == "sluice-io-0" ? "" : " on another thread"));
    }

    std::string name;
};

TEST_CASE("plain layers keep their order, with or without a layer that waits between them") {
    test_server server;
    const auto waiting = [&](request&, next rest) -> task<response> {
        co_await server.executor().run([] {});
        co_return co_await rest();
    };
    std::ignore = server.executor();
    for (auto group :
         {server.group("/plain", marking_layer{"a"}, marking_layer{"b"}, marking_layer{"c"}),
          server.group("/mixed", marking_layer{"a"}, waiting, marking_layer{"b"}, marking_layer{"c"})}) {
        group.post("/light", [](const request& req) { return req.body(); });
        group.post("/heavy", {.executor = "default"}, [](const request& req) { return req.body(); });
    }
    http_client client = server.connect();
    for (const std::string path : {"/plain/light", "/plain/heavy", "/mixed/light", "/mixed/heavy"}) {
        CAPTURE(path);
        const auto outcome = [&](const char* query) {
            const http_response answer = client.post(path + query, "body");
            return std::to_string(answer.status) + " " + answer.header("Passed");
        };
        CHECK(outcome("") == "200 c, b, a");
        CHECK(outcome("?refuse=b") == "403 a");
        CHECK(outcome("?throw_in=c") == "409 b, a");
        CHECK(outcome("?throw_out=b") == "410 a");
        CHECK(client.get(path).header("Passed") == "c, b, a");
    }
}

TEST_CASE("a view that a plain layer attaches is still valid when a heavy handler reads it") {
    struct tenant {
        std::string_view name;
    };
    test_server server;
    gate& held = server.make_gate();
    server.use([](request& req) { req.attach(tenant{req.header("Tenant").value_or("")}); });
    server.get("/heavy", {.executor = "default"}, [&](attached<tenant> who) {
        held.pass();
        return std::string{who->name};
    });
    http_client client = server.connect();
    client.send(request_text("GET", "/heavy", "Tenant: first\r\n"));
    held.wait_for_arrivals(1);
    http_client other = server.connect();
    for (int count = 0; count < 200; ++count) {
        other.get("/hello", "Tenant: other\r\n");
    }
    held.open();
    CHECK(client.read().body == "first");
}

TEST_CASE("two request_id layers each return their own id") {
    test_server server;
    server.use(request_id({.header = "Outer"}));
    server.use(request_id({.header = "Inner"}));
    const http_response answer = server.connect().get("/hello", "Outer: one\r\nInner: two\r\n");
    CHECK(answer.header("Outer") == "one");
    CHECK(answer.header("Inner") == "two");
}

}  // namespace
}  // namespace sluice::testing
