#include <sluice/server/boost_json.hpp>
#include <sluice/sluice.hpp>

#include "refusals.hpp"
#include "server_support/test_server.hpp"
#include "shop.hpp"

namespace sluice::testing {
namespace {

struct booking {
    std::string name;
    int children = 0;
    int adults;
    bool breakfast = false;
};
BOOST_DESCRIBE_STRUCT(booking, (), (name, children, adults, breakfast))

TEST_CASE("a form fills a struct, and a default of zero is a default") {
    test_server server;
    server.post("/book", [](const form<booking>& sent) {
        return to_json(*sent) + std::to_string(sent.files().size());
    });
    test_client client{server};
    const text_pairs urlencoded{{"Content-Type", "application/x-www-form-urlencoded"}};

    CHECK(client.post("/book", "name=A+B&adults=2&children=&breakfast=on", urlencoded).body() ==
          R"({"name":"A B","children":0,"adults":2,"breakfast":true}0)");
    CHECK(refusal(client.post("/book", "name=A", urlencoded)).starts_with("the form field 'adults'"));
    const std::string part = "--b\r\nContent-Disposition: form-data; name=";
    CHECK(client
              .post("/book",
                    part + "name\r\n\r\nA\r\n" + part + "adults\r\n\r\n1\r\n" + part +
                        "f; filename=x\r\n\r\n.\r\n--b--",
                    {{"Content-Type", "multipart/form-data; boundary=b"}})
              .body() == R"({"name":"A","children":0,"adults":1,"breakfast":false}1)");
}

TEST_CASE("a path value is decoded and converted") {
    test_server server;
    server.get("/{paint}/{id}/{name...}",
               [](path<"id", std::uint16_t> id, const path<"name">& name, path<"paint", shop::colour> paint) {
                   return shop::item{*name + std::to_string(*id), 1, *paint};
               });
    test_client client{server};

    CHECK(client.get("/red/7/a%20b/c").body() == R"({"name":"a b/c7","size":1,"paint":"red"})");
    CHECK(refusal(client.get("/red/65536/a")) == "the path value 'id' must be an integer from 0 to 65535");
    CHECK(refusal(client.get("/pink/1/a")) == "the path value 'paint' must be one of 'red', 'green', 'blue'");
}

TEST_CASE("a path value that the pattern lacks is refused when the route is added") {
    test_server server;
    CHECK_THROWS_WITH_AS(
        server.get("/items/{id}", [](const path<"key">& key) { return *key; }),
        "the handler of '/items/{id}' takes the path value 'key', which the pattern does not have",
        config_error);
}

TEST_CASE("a query fills a struct") {
    test_server server;
    server.get("/search", [](const query<shop::search>& asked) { return *asked; });
    test_client client{server};
    const std::string_view defaults =
        R"({"text":"","limit":20,"offset":0,"max_price":null,"paint":"blue","sizes":[1,2],"in_stock":false})";

    CHECK(client.get("/search?text=").body() == defaults);
    CHECK(client.get("/search?text=&limit=&offset=&max_price=&paint=&sizes=&other=1").body() == defaults);
    CHECK(
        client
            .get("/search?sizes=3&text=a+b&limit=5&limit=6&max_price=1.5&paint=red&sizes%5B%5D=4&in_stock=on")
            .body() ==
        R"({"text":"a b","limit":5,"offset":0,"max_price":1.5,"paint":"red","sizes":[3,4],"in_stock":true})");
    CHECK(refusal(client.get("/search")) == "the query value 'text' is missing; it must be a string");
    CHECK(refusal(client.get("/search?text=a&max_price=nan")) ==
          "the query value 'max_price' must be a finite number");
    CHECK(refusal(client.get("/search?text=a&sizes=1&sizes=x"))
              .starts_with("the query value 'sizes[1]' must be an"));
}

TEST_CASE("a header is required unless it is optional") {
    test_server server;
    server.get("/who", [](const header<"X-User">& user, header<"X-Level", std::optional<std::int8_t>> level) {
        return *user + std::to_string(level->value_or(-1));
    });
    test_client client{server};

    CHECK(client.get("/who", {{"x-user", "ann"}}).body() == "ann-1");
    CHECK(client.get("/who", {{"X-User", "ann"}, {"X-Level", "3"}}).body() == "ann3");
    CHECK(refusal(client.get("/who")) == "the header 'X-User' is missing; it must be a string");
    CHECK(refusal(client.get("/who", {{"X-User", "ann"}, {"X-Level", "high"}})) ==
          "the header 'X-Level' must be an integer from -128 to 127");
}

TEST_CASE("a JSON body reaches light, heavy and coroutine handlers alike") {
    test_server server;
    const auto first = [](const json<shop::order>& order) { return order->items.at(0); };
    server.post("/light", first);
    server.post("/heavy", {.executor = "default"}, first);
    server.post("/coroutine",
                [](json<shop::order> order) -> task<shop::item> { co_return order->items.at(0); });
    test_client client{server};

    for (const char* target : {"/light", "/heavy", "/coroutine"}) {
        CAPTURE(target);
        const response answer = client.post(target, R"({"id":1,"items":[{"name":"cup"}]})");
        CHECK(answer.header("Content-Type") == "application/json");
        CHECK(answer.body() == R"({"name":"cup","size":1,"paint":null})");
        CHECK(refusal(client.post(target, R"({"id":1,"items":[7]})")) ==
              "the field 'items[0]' must be an object, not a number");
        CHECK(refusal(client.post(target, "")) == "the JSON is empty");
    }
}

TEST_CASE("a JSON body may be as deep as limits.json_depth") {
    test_server server{{{"limits.json_depth", 2}}};
    server.post("/any", [](json<boost::json::value> document) { return *std::move(document); });
    test_client client{server};

    CHECK(client.post("/any", "[[1]]").body() == "[[1]]");
    CHECK(refusal(client.post("/any", "[[[1]]]")) == "the JSON is nested deeper than limits.json_depth (2)");
}

TEST_CASE("the type of a JSON body matters only if a page of another site may have sent it") {
    test_server server;
    server.post("/number", [](json<int> number) { return number; });
    test_client client{server};
    const auto post = [&](text_pairs headers) {
        return client.send({"POST", "/number", std::move(headers), "5"});
    };
    const text_pairs::value_type origin{"Origin", "https://example.org"};

    CHECK(post({}).body() == "5");
    CHECK(post({{"Content-Type", "application/x-www-form-urlencoded"}}).body() == "5");
    CHECK(post({origin, {"Content-Type", "text/plain"}, {"Sec-Fetch-Site", "same-origin"}}).body() == "5");
    CHECK(post({origin, {"Content-Type", "Application/JSON; charset=utf-8"}}).body() == "5");
    CHECK(post({origin, {"Content-Type", "application/merge-patch+json"}}).body() == "5");
    CHECK(post({origin}).code() == status::unsupported_media_type);
    CHECK(refusal(post({origin, {"Content-Type", "text/plain; a=application/json"}}),
                  status::unsupported_media_type) ==
          "a browser must send this body with 'Content-Type: application/json'");
}

struct receipt {
    int total;

    [[nodiscard]] response to_response(const request&) const { return "total " + std::to_string(total); }
};
BOOST_DESCRIBE_STRUCT(receipt, (), (total))

TEST_CASE("containers and described structs are answered as JSON") {
    test_server server;
    server.get("/list", [] { return std::vector{1, 2}; });
    server.get("/map", [] { return std::map<std::string, shop::colour>{{"sky", shop::colour::blue}}; });
    server.get("/new", []() -> json<shop::numbered, status::created> { return shop::numbered{4}; });
    server.get("/placed", [] { return response{json{shop::numbered{4}}}.set_header("Location", "/4"); });
    server.get("/none", [] { return std::optional<shop::numbered>{}; });
    server.get("/own", [] { return receipt{3}; });
    test_client client{server};

    CHECK(client.get("/list").body() == "[1,2]");
    CHECK(client.get("/map").body() == R"({"sky":"blue"})");
    CHECK(client.get("/new").code() == status::created);
    CHECK(client.get("/new").body() == R"({"id":4})");
    CHECK(client.get("/placed").header("Content-Type") == "application/json");
    CHECK(client.get("/none").code() == status::not_found);
    CHECK(client.get("/own").body() == "total 3");
}

TEST_CASE("a variant gives the answer for what it holds, and with_headers adds fields to any result") {
    using made = with_headers<json<shop::numbered, status::created>>;
    test_server server;
    server.put("/{id}", [](path<"id", int> id) -> std::variant<shop::numbered, made, problem> {
        if (*id < 0) {
            return problem{status::conflict, "taken"};
        }
        if (*id == 0) {
            return made{shop::numbered{7}, {{"Location", "/7"}}};
        }
        return shop::numbered{*id};
    });
    server.del("/text", [] {
        return with_headers{"a,b", {{"Content-Type", "text/csv"}, {"Vary", "A"}, {"Vary", "B"}}};
    });
    server.serve_openapi();
    test_client client{server};

    CHECK(client.put("/1", "").body() == R"({"id":1})");
    CHECK(refusal(client.put("/-1", ""), status::conflict) == "taken");
    const response created = client.put("/0", "");
    CHECK(created.code() == status::created);
    CHECK(created.header("Location") == "/7");
    const response text = client.del("/text");
    CHECK(text.header("Content-Type") == "text/csv");
    CHECK(text.headers().size() == 3);

    const auto document = from_json<boost::json::value>(client.get("/openapi.json").body());
    const boost::json::object& answers = document.at_pointer("/paths/~1{id}/put/responses").as_object();
    CHECK(answers.at("200").at("content") == answers.at("201").at("content"));
}

}  // namespace
}  // namespace sluice::testing
