#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

TEST_CASE("without authentication, the dashboard answers only direct requests from its own machine") {
    test_server server;
    server.serve_dashboard();
    const auto status_for = [&](const std::string& head, const char* version = "1.1") {
        const int page =
            server.exchange("GET /_sluice/ HTTP/"s + version + "\r\n" + head + "\r\n\r\n").status;
        CHECK(server.exchange("GET /_sluice/state HTTP/"s + version + "\r\n" + head + "\r\n\r\n").status ==
              page);
        return page;
    };
    for (const char* host : {"localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:8080", "app.localhost"}) {
        CHECK(status_for("Host: "s + host) == 200);
    }
    for (const char* host : {"example.org", "localhost.example.org", "127.0.0.1.example.org", "10.0.0.1"}) {
        CHECK(status_for("Host: "s + host) == 403);
    }
    for (const char* field :
         {"Forwarded: for=127.0.0.1", "X-Forwarded-For: 127.0.0.1", "x-forwarded-proto: http",
          "X-Real-IP: 127.0.0.1", "Via: 1.1 proxy", "Origin: http://example.org"}) {
        CHECK(status_for("Host: localhost\r\n"s + field) == 403);
    }
    CHECK(status_for("Host: localhost\r\nOrigin: http://localhost") == 200);
    CHECK(status_for("Host: 127.0.0.1", "1.0") == 403);
    CHECK(
        test_client{server}
            .send({.target = "/_sluice/", .headers = {{"Host", "localhost"}}, .client_address = "192.0.2.1"})
            .code() == status::forbidden);
    CHECK(server.exchange("POST /_sluice/state HTTP/1.1\r\nHost: localhost\r\n\r\n").status == 405);
}

TEST_CASE("a loopback address that a PROXY protocol header claims does not open the dashboard") {
    test_server server{{{"server.proxy_protocol", true}}};
    server.serve_dashboard();
    CHECK(server
              .exchange(
                  "PROXY TCP4 127.0.0.1 127.0.0.1 1 2\r\nGET /_sluice/ HTTP/1.1\r\nHost: localhost\r\n\r\n")
              .status == 403);
}

TEST_CASE("with authentication, that alone decides") {
    test_server server;
    server.serve_dashboard(bearer_auth({.tokens = {{"ada", "token"}}}));
    CHECK(server.exchange("GET /_sluice/state HTTP/1.1\r\nHost: localhost\r\n\r\n").status == 401);
    CHECK(
        server.connect().get("/_sluice/state", "Authorization: Bearer token\r\nVia: 1.1 proxy\r\n").status ==
        200);
    CHECK(server.fetch("/hello").status == 200);
}

TEST_CASE("a snapshot has no secret setting, path, query or credential, and follows a reload") {
    const auto given = [](int max_queue) {
        return test_settings({{"executors.default.max_queue", max_queue},
                              {"shop.api_key", "s3cret"},
                              {"shop.database", "postgres://ada:s3cret@db/shop"},
                              {"shop.login", "s3cret"},
                              {"shop.tokens.ada", "s3cret"},
                              {"shop.name", "corner"},
                              {"shop.sent_as", "Bearer s3cret"},
                              {"shop.passcode", 918'273},
                              {"stock.shelves", max_queue + 1},
                              {"limits.header_timeout_ms", max_queue + 9000}});
    };
    test_server server{std::in_place, given(0), clock_kind::manual};
    std::ignore = server.follow("shop", [](const options& shop) {
        return shop.get("api_key", "") + shop.get("database", "") + shop.secret("login") +
               shop.get("tokens.ada", "") + shop.get("name", "") + shop.get("sent_as", "") +
               std::to_string(shop.get("passcode", 0));
    });
    CHECK(server.settings().get("stock.shelves", 0) == 1);
    server.serve_dashboard();
    server.get("/reset/{token}",
               {.executor = "default", .client = [](const request& req) { return req.param("token"); }},
               [&] { server.clock.advance(1s); });
    server.connect().get("/reset/s3cret?key=s3cret", "Authorization: Bearer s3cret\r\nCookie: a=s3cret\r\n");
    CHECK(server.snapshot().settings.find("max_queue = 0") != std::string::npos);
    server.reload(given(77));

    const snapshot view = server.snapshot();
    CHECK(view.slow_requests.at(0).route == "GET /reset/{token}");
    CHECK(to_json(view).find("s3cret") == std::string::npos);
    CHECK(view.settings.find("corner") != std::string::npos);
    CHECK(view.settings.find("918273") == std::string::npos);
    CHECK(view.settings.find("max_queue = 77") != std::string::npos);
    for (const char* unchanged_until_a_restart : {"shelves = 1\n", "header_timeout_ms = 9000\n"}) {
        CHECK(view.settings.find(unchanged_until_a_restart) != std::string::npos);
    }
}

}  // namespace
}  // namespace sluice::testing
