#include <algorithm>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

struct cookie_server : test_server {
    cookie_server() {
        get("/cookies", [](const request& req) {
            std::string text;
            for (const auto& [name, value] : req.cookies()) {
                text.append("[").append(name).append("|").append(value).append("]");
            }
            return text;
        });
        get("/cookies/{name}", [](const request& req) { return req.cookie(req.param("name")); });
    }
};

std::string field_for(const cookie& given) {
    return std::string{*response{}.set_cookie(given).header("Set-Cookie")};
}

TEST_CASE("every cookie arrives intact and in order") {
    cookie_server server;
    http_client client = server.connect();
    const auto seen = [&](std::string_view fields) { return client.get("/cookies", fields).body; };
    CHECK(seen("") == "");
    CHECK(seen("Cookie: a=1; t=YQ==; e=\r\n") == "[a|1][t|YQ==][e|]");
    CHECK(seen("Cookie: a=1;b = 2 ;; a=%41+;\r\n") == "[a|1][b|2][a|%41+]");
    CHECK(seen("Cookie: a=1\r\nX: x=9\r\nCookie:\r\ncookie: b=2; c=3\r\n") == "[a|1][b|2][c|3]");
    CHECK(seen("Cookie: q=\"a b\"; odd=\"; j={\"k\":1,\"é\":2}; bare\r\n") ==
          R"([q|a b][odd|"][j|{"k":1,"é":2}][|bare])");
}

TEST_CASE("a cookie is found by its exact name, and the first one counts") {
    cookie_server server;
    http_client client = server.connect();
    const std::string_view fields = "Cookie: xid=0; ID=1\r\nCookie: id=2; id=3; e=\r\n";
    CHECK(client.get("/cookies/id", fields).body == "2");
    CHECK(client.get("/cookies/e", fields).status == 200);
    CHECK(client.get("/cookies/i", fields).status == 404);
}

TEST_CASE("a cookie is sent with its attributes") {
    CHECK(field_for({"a", "YQ=="}) == "a=YQ==; Path=/");
    CHECK(field_for({.name = "a", .value = "x, y=z", .path = ""}) == R"(a="x, y=z")");
    CHECK(
        field_for({.name = "id",
                   .value = "7",
                   .path = "/shop",
                   .domain = "example.org",
                   .max_age = 2h,
                   .expires = std::chrono::sys_days{2031y / 3 / 9} + 90s,
                   .secure = true,
                   .http_only = true,
                   .same_site = same_site::strict}) ==
        "id=7; Path=/shop; Domain=example.org; Max-Age=7200; Expires=Sun, 09 Mar 2031 00:01:30 GMT; Secure; "
        "HttpOnly; SameSite=Strict");
    CHECK(field_for({.name = "a", .same_site = same_site::lax}) == "a=; Path=/; SameSite=Lax");
    CHECK(field_for({.name = "a", .same_site = same_site::none}) == "a=; Path=/; Secure; SameSite=None");
}

TEST_CASE("cookies are deleted with Max-Age=0, each in a field of its own") {
    test_server server;
    server.get("/out", [] {
        return redirect("/")
            .set_cookie({.name = "a", .max_age = 0s})
            .set_cookie({.name = "b", .max_age = -1s});
    });
    const auto fields = server.fetch("/out").headers;
    for (const std::string value : {"a=; Path=/; Max-Age=0", "b=; Path=/; Max-Age=0"}) {
        CHECK(std::ranges::count(fields, std::pair{"Set-Cookie"s, value}) == 1);
    }
}

TEST_CASE("text that cannot stand in a cookie is refused, and adds nothing") {
    response answer;
    for (const std::string& text : {"a; Domain=x"s, "a\r\nX: y"s, "a\0"s, "a\t"s, "\"a"s, "a\\"s, "é"s}) {
        CAPTURE(text);
        for (const auto member : {&cookie::name, &cookie::value, &cookie::path, &cookie::domain}) {
            cookie given{"a"};
            given.*member = text;
            CHECK_THROWS_AS(answer.set_cookie(given), std::invalid_argument);
        }
    }
    CHECK_THROWS_AS(answer.set_cookie({"a=b"}), std::invalid_argument);
    CHECK_THROWS_AS(answer.set_cookie({""}), std::invalid_argument);
    CHECK(answer.headers().empty());
}

}  // namespace
}  // namespace sluice::testing
