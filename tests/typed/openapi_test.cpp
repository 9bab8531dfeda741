#include <sluice/server/boost_json.hpp>
#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"
#include "shop.hpp"

namespace sluice::testing {
namespace {

/// The document of an app that has all its routes.
class api_document {
public:
    explicit api_document(app& described, const openapi_options& about = {}) {
        described.serve_openapi(about);
        root_ = from_json<boost::json::value>(test_client{described}.get(about.path).body());
    }

    /// The JSON at that pointer (RFC 6901), in which "~1" is a slash.
    std::string operator[](std::string_view pointer) const {
        boost::system::error_code error;
        const boost::json::value* const found = root_.find_pointer(pointer, error);
        return found ? to_json(*found) : "absent";
    }

private:
    boost::json::value root_;
};

middleware described_by(middleware::describer describe) {
    return {[](request&) {}, std::move(describe)};
}

TEST_CASE("arguments, results and options make an operation") {
    test_server server;
    server.group("/v1", {.tags = {"shop"}})
        .put("/{shelf}/{id}", {.summary = "Stores an item", .tags = {"items", "shop"}},
             [](path<"id", int>, const header<"X-Note", std::optional<std::string>>&, const json<shop::item>&)
                 -> std::optional<json<shop::numbered, status::created>> { return {}; });
    const api_document document{server, {.title = "Shop", .version = "2", .servers = {"/api"}}};
    const std::string put = "/paths/~1v1~1{shelf}~1{id}/put";

    CHECK(document["/openapi"] == R"("3.1.0")");
    CHECK(document["/info"] == R"({"title":"Shop","version":"2"})");
    CHECK(document["/servers"] == R"([{"url":"/api"}])");
    CHECK(document[put + "/summary"] == R"("Stores an item")");
    CHECK(document[put + "/tags"] == R"(["shop","items"])");
    CHECK(document[put + "/parameters"] ==
          R"([{"name":"id","in":"path","required":true,"schema":{"type":"integer","format":"int32"}},)"
          R"({"name":"X-Note","in":"header","required":false,"schema":{"type":"string"}},)"
          R"({"name":"shelf","in":"path","required":true,"schema":{"type":"string"}}])");
    CHECK(document[put + "/requestBody/content/application~1json/schema/$ref"] ==
          R"("#/components/schemas/shop.item")");
    CHECK(document[put + "/responses/201/content/application~1json/schema/$ref"] ==
          R"("#/components/schemas/shop.numbered")");
    for (const char* code : {"400", "404", "default"}) {
        CHECK(document[put + "/responses/" + code + "/content/application~1problem+json/schema/$ref"] ==
              R"("#/components/schemas/sluice.problem")");
    }
    CHECK(document["/components/schemas/sluice.problem/required"] == R"(["title","status"])");
}

template <class T>
struct page_of {
    std::vector<T> items;
};
BOOST_DESCRIBE_STRUCT(page_of<shop::category>, (), (items))

TEST_CASE("schemas follow the types, through bases and recursion") {
    test_server server;
    server.post("/orders", [](const json<shop::order>&) { return page_of<shop::category>{}; });
    server.get("/search", [](const query<shop::search>&) { return boost::json::object{}; });
    const api_document document{server};

    CHECK(document["/components/schemas/shop.item"] ==
          R"({"type":"object","properties":{"name":{"type":"string"},)"
          R"("size":{"type":"integer","minimum":0,"maximum":255,"default":1},)"
          R"("paint":{"anyOf":[{"type":"string","enum":["red","green","blue"]},{"type":"null"}]}},)"
          R"("required":["name"]})");
    CHECK(document["/components/schemas/shop.order/required"] == R"(["id"])");
    CHECK(document["/components/schemas/shop.order/properties/prices/additionalProperties"] ==
          R"({"type":"number"})");
    CHECK(document["/components/schemas/shop.category/properties/children/items/$ref"] ==
          R"("#/components/schemas/shop.category")");
    CHECK(document["/components/schemas/sluice.testing.page_of_shop.category/type"] == R"("object")");
    CHECK(document["/paths/~1search/get/parameters/0/required"] == "true");
    CHECK(document["/paths/~1search/get/parameters/2"] ==
          R"({"name":"offset","in":"query","required":false,)"
          R"("schema":{"type":"integer","format":"int32","default":0}})");
}

TEST_CASE("middleware adds its security scheme, and hidden routes are left out") {
    test_server server;
    routes guarded = server.group("/admin");
    guarded.del("/cache", [] {});
    guarded.use(described_by(
        [](route_description& route) { route.security["token"] = R"({"type":"http","scheme":"bearer"})"; }));
    server.group("/internal", {.hidden = true}).get("/state", [] { return shop::item{}; });
    const api_document document{server};

    CHECK(document["/paths/~1admin~1cache/delete/security"] == R"([{"token":[]}])");
    CHECK(document["/paths/~1admin~1cache/delete/responses/204"] == R"({"description":"No Content"})");
    CHECK(document["/components/securitySchemes/token/scheme"] == R"("bearer")");
    CHECK(document["/paths/~1hello/get/security"] == "absent");
    CHECK(document["/paths/~1internal~1state"] == "absent");
    CHECK(document["/components/schemas/shop.item"] == "absent");
    CHECK(document["/paths/~1openapi.json"] == "absent");
}

TEST_CASE("patterns that differ only in their names share one path") {
    test_server server;
    server.get("/files/{name...}", [] { return redirect("/"); });
    server.route("DELETE, PROPFIND", "/files/{key}", [](path<"key", bool>) {});
    const api_document document{server};

    CHECK(document["/paths/~1files~1{name}/get/responses/2XX"] == R"({"description":"Success"})");
    CHECK(document["/paths/~1files~1{name}/delete/parameters"] ==
          R"([{"name":"name","in":"path","required":true,"schema":{"type":"boolean"}}])");
    CHECK(document["/paths/~1files~1{name}/propfind"] == "absent");
    CHECK(document["/paths/~1files~1{key}"] == "absent");
}

TEST_CASE("two schemas of the same name are kept apart") {
    test_server server;
    for (const std::string type : {"string", "number"}) {
        const auto describe = [type](route_description& route) {
            route.schemas["inner"] = R"({"type":")" + type + "\"}";
            route.schemas["outer"] = R"({"items":{"$ref":"#/components/schemas/inner"}})";
            route.bodies.push_back({"text/csv", R"({"$ref":"#/components/schemas/outer"})"});
        };
        server.group("/" + type, described_by(describe)).post("", [] {});
    }
    const api_document document{server};

    CHECK(document["/components/schemas/inner/type"] == R"("string")");
    CHECK(document["/components/schemas/inner_/type"] == R"("number")");
    CHECK(document["/components/schemas/outer_/items/$ref"] == R"("#/components/schemas/inner_")");
    CHECK(document["/paths/~1number/post/requestBody/content/text~1csv/schema/$ref"] ==
          R"("#/components/schemas/outer_")");
}

TEST_CASE("a schema that is not JSON is the program's fault") {
    test_server server;
    server.use(described_by([](route_description& route) { route.schemas["broken"] = "{"; }));
    const api_document document{server};

    CHECK(document["/status"] == "500");
}

TEST_CASE("the page is there only if asked for, and escapes what goes into it") {
    test_server plain;
    plain.serve_openapi();
    CHECK(test_client{plain}.get("/docs").code() == status::not_found);

    test_server server;
    server.serve_openapi({.title = "</title>&", .page = "/help/api", .page_assets = "/a\"b/"});
    const response answer = test_client{server}.get("/help/api");
    const auto has = [&](std::string_view part) {
        return answer.body().find(part) != std::string_view::npos;
    };
    CHECK(answer.header("Content-Type") == media::html.text());
    CHECK(has("<title>&#60;/title&#62;&#38;</title>"));
    CHECK(has(R"(data-assets="/a&#34;b")"));
    CHECK(has(R"(href="./../openapi.json")"));
}

TEST_CASE("the built-in page may connect only to its own origin and to the listed servers") {
    test_server server;
    server.serve_openapi(
        {.servers = {"/v1", "https://a.test:8443/v1", "http://b.test", "https://c.test; img-src *"},
         .page = "/docs"});
    const response page = test_client{server}.get("/docs");
    const std::string_view policy = page.header("Content-Security-Policy").value_or("");

    CHECK(policy.starts_with("default-src 'none'; script-src 'sha256-"));
    CHECK(policy.find("; connect-src 'self' https://a.test:8443 http://b.test; base-uri") !=
          std::string_view::npos);
    CHECK(policy.find("unsafe") == std::string_view::npos);
}

TEST_CASE("the refusals that a route's options bring are listed") {
    test_server server;
    server.post("/heavy", {.executor = "default", .max_body = 9}, [](const upload&) {});
    server.post("/light", [](const upload&) {});
    const api_document document{server};

    for (const std::string code : {"413", "503", "504"}) {
        CHECK(document["/paths/~1heavy/post/responses/" + code] != "absent");
        CHECK(document["/paths/~1light/post/responses/" + code] == "absent");
    }
}

TEST_CASE("the built-in routes say what they answer") {
    test_server server;
    server.serve_health();
    server.serve_metrics();
    const api_document document{server};

    CHECK(document["/paths/~1metrics/get/responses/200/content/text~1plain"] != "absent");
    CHECK(document["/paths/~1readyz/get/responses/200/content/text~1plain"] != "absent");
    CHECK(document["/paths/~1readyz/get/responses/503"] != "absent");
}

TEST_CASE("the page's files can come from a folder") {
    test_server server;

    server.serve_openapi({.page = "/docs", .page_folder = SUITE_FOLDER});
    test_client client{server};
    CHECK(client.get("/docs").body().find(R"(data-assets="./docs/assets")") != std::string_view::npos);
    CHECK(client.get("/docs/assets/shop.hpp").body().starts_with("#pragma once"));
}

struct own_error {
    std::string message;
};
BOOST_DESCRIBE_STRUCT(own_error, (), (message))

TEST_CASE("the document has required roles, the error page's type, and variants without tags") {
    test_server server;
    server.on_problem(
        [](const problem& error, const request&) { return own_error{std::string{error.detail()}}; });
    server.group("/admin", bearer_auth({.tokens = {{"ada", "a"}}}), require_role("admin")).get("", [] {});
    server.post("/lists", [](const json<std::variant<std::vector<std::string>, std::vector<int>>>&) {});
    server.post("/numbers", [](const json<std::variant<int, double>>&) {});
    const api_document document{server};
    CHECK(document["/paths/~1admin/get/security"] == R"([{"bearer":["admin"]}])");
    for (const std::string code : {"403", "default"}) {
        CHECK(document["/paths/~1admin/get/responses/" + code + "/content/application~1json/schema/$ref"]
                  .ends_with("own_error\""));
    }
    const std::string schema = "/post/requestBody/content/application~1json/schema";
    CHECK(document["/paths/~1lists" + schema + "/oneOf/1/minItems"] == "1");
    CHECK(document["/paths/~1numbers" + schema + "/anyOf/1/type"] == R"("number")");

    const response refusal = test_client{server}.get("/admin", {{"Authorization", "Bearer a"}});
    CHECK(refusal.code() == status::forbidden);
    CHECK(refusal.body() == R"({"message":"this needs the role 'admin'"})");
}

}  // namespace
}  // namespace sluice::testing
