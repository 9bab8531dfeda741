#include "layered_app.hpp"

namespace sluice::testing {
namespace {

constexpr auto allow_origin = "Access-Control-Allow-Origin";
constexpr auto site = "https://app.example";

test_request preflight(std::string target, std::string method, std::string headers = {},
                       std::string origin = site) {
    return {.method = "OPTIONS",
            .target = std::move(target),
            .headers = {{"Origin", std::move(origin)},
                        {"Access-Control-Request-Method", std::move(method)},
                        {"Access-Control-Request-Headers", std::move(headers)}}};
}

std::string principal_name(attached<principal> who) {
    return who->name;
}

TEST_CASE("cors lets in the origins that it was given, and no look-alikes") {
    layered_app app{cors({.origins = {site, "https://*.shop.example", "http://localhost:3000"}})};
    for (const std::string origin : {site, "https://a.b.shop.example", "http://localhost:3000"}) {
        const response answer = app.ask("/hello", {{"Origin", origin}});
        CHECK(field_of(answer, allow_origin) == origin);
        CHECK_FALSE(answer.header("Access-Control-Allow-Credentials"));
    }
    for (const std::string origin :
         {"http://app.example", "https://app.example.other", "https://myapp.example", "https://app.example:1",
          "https://shop.example", "https://.shop.example", "https://myshop.example",
          "https://a/.shop.example", "null", ""}) {
        CAPTURE(origin);
        const response answer = app.ask("/hello", {{"Origin", origin}});
        CHECK(answer.body() == "hello");
        CHECK_FALSE(answer.header(allow_origin));
    }
}

TEST_CASE("cors tells caches whether the origin matters, even when there is none") {
    layered_app app;
    const auto varied = [] { return response{}.add_header("Vary", "Cookie").add_header("Vary", "Accept"); };
    app.group("/some", cors({.origins = {site}})).get("", varied);
    app.group("/all", cors({.origins = {"*"}})).get("", [] {});
    CHECK(field_of(app.ask("/some"), "Vary") == "Cookie, Accept, Origin");
    CHECK(field_of(app.ask("/all"), allow_origin) == "*");
    CHECK_FALSE(app.ask("/all").header("Vary"));
}

TEST_CASE("cors on a group answers preflights ahead of authentication, and marks errors too") {
    layered_app app;
    routes api = app.group(
        "/v1", cors({.origins = {site}, .exposed_headers = {"ETag", "X-Page"}, .credentials = true}),
        bearer_auth({.tokens = {{"ann", "secret"}}}));
    api.put("/item", [] { throw std::runtime_error{"broken"}; });

    const response allowed = app.send(preflight("/v1/item", "PUT", "authorization,x-a"));
    CHECK(status_of(allowed) == 204);
    CHECK(field_of(allowed, allow_origin) == site);
    CHECK(field_of(allowed, "Access-Control-Allow-Methods") == "PUT");
    CHECK(field_of(allowed, "Access-Control-Allow-Headers") == "authorization,x-a");
    CHECK(field_of(allowed, "Access-Control-Allow-Credentials") == "true");
    CHECK(field_of(allowed, "Access-Control-Max-Age") == "600");
    CHECK(field_of(allowed, "Vary") ==
          "Access-Control-Request-Method, Access-Control-Request-Headers, Origin");
    CHECK_FALSE(app.send(preflight("/hello", "GET")).header(allow_origin));

    for (const auto& [method, token, code] : {std::tuple{"PUT", "Bearer wrong", 401},
                                              {"PUT", "Bearer secret", 500},
                                              {"GET", "Bearer secret", 405}}) {
        const response answer = app.send({method, "/v1/item", {{"Origin", site}, {"Authorization", token}}});
        CHECK(status_of(answer) == code);
        CHECK(field_of(answer, allow_origin) == site);
        CHECK(field_of(answer, "Access-Control-Expose-Headers") == "ETag, X-Page");
    }
}

TEST_CASE("cors refuses a preflight that asks for more than it allows") {
    layered_app app{cors({.origins = {site}, .methods = {"PUT"}, .headers = {"Content-Type", "X-A"}})};
    CHECK(status_of(app.send(preflight("/echo", "PUT", "x-a, content-type"))) == 204);
    CHECK(status_of(app.send(preflight("/echo", "DELETE"))) == 403);
    CHECK(status_of(app.send(preflight("/echo", "PUT", "x-a, x-b"))) == 403);
    const response stranger = app.send(preflight("/echo", "PUT", "", "https://other.example"));
    CHECK(status_of(stranger) == 403);
    CHECK_FALSE(stranger.header(allow_origin));
    CHECK(app.send({"OPTIONS", "/echo", {{"Origin", site}}}).header("Allow"));  // Not a preflight.
}

TEST_CASE("cors names the cure for options that could not work") {
    expect_mistake(cors, {}, ".origins is empty");
    expect_mistake(cors, {.origins = {"*"}, .credentials = true}, "name the sites");
    expect_mistake(cors, {.origins = {site, "*"}}, "only '*'");
    expect_mistake(cors, {.origins = {site}, .methods = {"GET, PUT"}}, "each name by itself");
    expect_mistake(cors, {.origins = {site}, .max_age = -1s}, ".max_age");
    for (const char* origin :
         {"app.example", "https://app.example/", "https://app.example:443", "null", ""}) {
        expect_mistake(cors, {.origins = {origin}}, "is not an origin");
    }
}

TEST_CASE("bearer_auth lets in exactly its tokens, and says whose they are") {
    layered_app app{bearer_auth({.tokens = {{"ann", "secret"}, {"bob", "secret2"}}, .realm = "shop"})};
    app.get("/me", {.executor = "default"}, principal_name);
    const auto with = [&](const std::string& value) { return app.ask("/me", {{"Authorization", value}}); };
    CHECK(with("Bearer secret").body() == "ann");
    CHECK(with("bEARER   secret2").body() == "bob");

    for (const std::string& token : {"secre"s, "secret22"s, "Secret"s, "secret\0"s, std::string(5000, 's')}) {
        const response answer = with("Bearer " + token);
        CHECK(status_of(answer) == 401);
        CHECK(field_of(answer, "WWW-Authenticate") == R"(Bearer realm="shop", error="invalid_token")");
    }
    for (const response& answer : {app.ask("/me"), with("Bearer"), with("Basic secret"), with("secret")}) {
        CHECK(status_of(answer) == 401);
        CHECK(field_of(answer, "WWW-Authenticate") == R"(Bearer realm="shop")");
    }
}

TEST_CASE("basic_auth lets in exactly its users") {
    layered_app app{basic_auth({.users = {{"ann", "a:b"}, {"zoë", "pw"}}})};
    app.get("/me", principal_name);
    const auto with = [&](const std::string& code) {
        return app.ask("/me", {{"Authorization", "Basic " + code}});
    };
    CHECK(with("YW5uOmE6Yg==").body() == "ann");
    CHECK(with("em/Dqzpwdw==").body() == "zoë");
    // ann:pw, ann:, ann, and then texts that are not base64.
    for (const char* code :
         {"YW5uOnB3", "YW5uOg==", "YW5u", "YW5uOmE6Yg==x", "YW5uOmE6Yg!", "Y", "=", "\xff"}) {
        CAPTURE(code);
        const response answer = with(code);
        CHECK(status_of(answer) == 401);
        CHECK(field_of(answer, "WWW-Authenticate") == R"(Basic realm="api", charset="UTF-8")");
    }
}

TEST_CASE("authentication can ask a function, which can await a step") {
    layered_app app;
    const auto find_session = [&](const std::string& token) -> task<std::optional<std::string>> {
        const bool live = co_await app.executor().run([&] { return token == "live"; });
        co_return live ? std::optional{"ann"s} : std::nullopt;
    };
    const auto check_password = [&](const std::string& name, const std::string& password) -> task<bool> {
        co_return co_await app.executor().run([&] { return name == "ann" && password == "a:b"; });
    };
    app.group("/bearer", bearer_auth({.verify = find_session})).get("", principal_name);
    app.group("/basic", basic_auth({.verify = check_password})).get("", principal_name);
    CHECK(app.ask("/bearer", {{"Authorization", "Bearer live"}}).body() == "ann");
    CHECK(status_of(app.ask("/bearer", {{"Authorization", "Bearer old"}})) == 401);
    CHECK(app.ask("/basic", {{"Authorization", "Basic YW5uOmE6Yg=="}}).body() == "ann");
    CHECK(status_of(app.ask("/basic", {{"Authorization", "Basic YW5uOnB3"}})) == 401);
}

TEST_CASE("authentication refuses before the body is sent") {
    test_server server;
    server.use(bearer_auth({.tokens = {{"ann", "secret"}}}));
    CHECK(
        server.exchange("POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
            .status == 401);
}

TEST_CASE("authentication describes its scheme and its refusal") {
    route_description route;
    bearer_auth({.tokens = {{"ann", "secret"}}}).describe(route);
    basic_auth({.users = {{"ann", "secret"}}}).describe(route);
    CHECK(route.security["bearer"] == R"({"type":"http","scheme":"bearer"})");
    CHECK(route.security["basic"] == R"({"type":"http","scheme":"basic"})");
    CHECK(route.answers.contains(status::unauthorized));
}

TEST_CASE("authentication names the cure for options that could not work") {
    expect_mistake(bearer_auth, {}, "give .tokens, .live_tokens or .verify");
    expect_mistake(bearer_auth, {.tokens = {{"ann", ""}}}, "the token of 'ann'");
    expect_mistake(bearer_auth, {.tokens = {{"ann", "from a file\n"}}}, "line break");
    expect_mistake(bearer_auth, {.tokens = {{"ann", std::string(1025, 'x')}}}, "1 to 1024");
    expect_mistake(bearer_auth, {.tokens = {{"ann", "x"}, {"bob", "x"}}}, "the same token");
    expect_mistake(bearer_auth, {.tokens = {{"ann", "x"}}, .realm = "\""}, ".realm");
    expect_mistake(basic_auth, {}, "give .users or .verify");
    expect_mistake(basic_auth, {.users = {{"a:b", "x"}}}, "without a colon");
    expect_mistake(basic_auth, {.users = {{"ann", ""}}}, "a password");
}

TEST_CASE("verify sees the request and attaches roles, which a group can require") {
    const auto verify = [](const std::string& token, request& req) -> std::optional<std::string> {
        req.attach(roles{{"reader", token}});
        return req.query("name");
    };
    layered_app served{bearer_auth({.verify = verify})};
    served.group("/admin", require_role("admin")).get("", [](attached<roles> held) {
        return roles::from_bytes(held->to_bytes()).names.back();
    });
    CHECK(served.ask("/admin?name=ada", {{"Authorization", "Bearer admin"}}).body() == "admin");
    CHECK(status_of(served.ask("/admin?name=ada", {{"Authorization", "Bearer writer"}})) == 403);
    CHECK(status_of(served.ask("/admin", {{"Authorization", "Bearer admin"}})) == 401);
}

}  // namespace
}  // namespace sluice::testing
