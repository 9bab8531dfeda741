#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

struct inspecting_server : test_server {
    inspecting_server() {
        get("/inspect/{rest...}", [](const request& req) {
            std::string text = req.param("rest");
            for (const auto& [name, value] : req.query()) {
                text.append("|").append(name).append("=").append(value);
            }
            return text;
        });
    }
};

TEST_CASE("path and query values arrive decoded, once") {
    inspecting_server server;
    CHECK(server.fetch("/say/my%20cat.png").body == "my cat.png");
    CHECK(server.fetch("/say/a%2Fb%2541").body == "a/b%41");
    CHECK(server.fetch("/inspect/f/a+b?q=a+b%2B").body == "f/a+b|q=a b+");
    CHECK(server.fetch("/inspect/?t=a&t=b&flag&&%26=x=y").body == "|t=a|t=b|flag=|&=x=y");
    CHECK(server.fetch("/inspect/?a[0]={x|y}^&p=100%").body == "|a[0]={x|y}^|p=100%");
}

TEST_CASE("raw UTF-8 in a target is read as if it were percent-encoded") {
    inspecting_server server;
    CHECK(server.fetch("/inspect/café?q=日本&é=1").body == "café|q=日本|é=1");
}

TEST_CASE("a target in absolute form is routed by its path") {
    inspecting_server server;
    server.get("/", [] { return "root"; });
    CHECK(server.fetch("http://localhost:80/inspect/a?b=c").body == "a|b=c");
    CHECK(server.fetch("http://localhost").body == "root");
}

TEST_CASE("a value of the wrong type gets a 400 that names it") {
    test_server server;
    server.get("/users/{id}", [](const request& req) {
        return std::to_string(req.param<std::int64_t>("id") - req.query<int>("less").value_or(0));
    });
    CHECK(server.fetch("/users/9223372036854775807?less=7").body == "9223372036854775800");
    for (const auto& [target, name] : {std::pair{"/users/9223372036854775808", "'id'"},
                                       {"/users/7x", "'id'"},
                                       {"/users/7?less=", "'less'"}}) {
        const http_response answer = server.fetch(target);
        CHECK(answer.status == 400);
        CHECK(answer.mentions(name));
    }
}

TEST_CASE("an unknown path gets 404, and a wrong method 405 with Allow, on a connection that stays open") {
    test_server server;
    http_client client = server.connect();
    const http_response missing = client.get("/missing");
    CHECK(missing.status == 404);
    CHECK(missing.header("Content-Type") == "application/problem+json");

    const http_response wrong = client.get("/echo");
    CHECK(wrong.status == 405);
    CHECK(wrong.header("Allow") == "DELETE, OPTIONS, POST, PUT");
    CHECK(client.exchange(request_text("OPTIONS", "/hello")).header("Allow") == "GET, HEAD, OPTIONS");
}

TEST_CASE("a route fails when it is added, if it conflicts or comes too late") {
    test_server server;
    CHECK_THROWS_AS(server.get("/say/{other}", [] {}), config_error);
    server.start();
    CHECK_THROWS_AS(server.get("/late", [] {}), std::logic_error);
}

TEST_CASE("an unknown executor fails before serving") {
    test_server server;
    server.get("/thumbnail", {.executor = "images"}, [] {});
    SUBCASE("naming the route") {
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{"GET /thumbnail"}, config_error);
    }
    SUBCASE("naming the cure") {
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{"[executors.images]"}, config_error);
    }
}

}  // namespace
}  // namespace sluice::testing
