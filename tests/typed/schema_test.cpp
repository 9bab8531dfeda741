#include <sluice/server/boost_json.hpp>
#include <sluice/sluice.hpp>

#include "refusals.hpp"
#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

enum class phase { open, in_progress };
BOOST_DESCRIBE_ENUM(phase, open, in_progress)
void describe_schema(schema<phase>& s) {
    s.name(phase::in_progress, "in-progress");
}

struct listing {
    std::string area;
    int page_size = 0;
    int last_page = 9;
    float ratio = 0;
    phase now = phase::open;
    std::optional<std::string> nick_name;
    std::vector<int> shoe_sizes;
};
BOOST_DESCRIBE_STRUCT(listing, (), (area, page_size, last_page, ratio, now, nick_name, shoe_sizes))

void describe_schema(schema<listing>& s) {
    s.camel_case().omit_empty().refuse_unknown().require(&listing::area).description("A page.");
    s.member(&listing::area).name("namespace").length(1, 3).example("eu").description("Where.");
    s.member(&listing::page_size).range(1, 100).check([](int size) { return size % 2 == 0; }, "must be even");
    s.member(&listing::ratio).range(0, 0.1F);
    s.member(&listing::shoe_sizes).items(0, 2).range(30);
    s.check([](const listing& given) { return given.page_size != given.last_page; }, "must not be square");
}

struct long_listing : listing {
    std::map<std::string, int> counts;
    int first_row = 0;
};
BOOST_DESCRIBE_STRUCT(long_listing, (listing), (counts, first_row))

void describe_schema(schema<long_listing>& s) {
    s.require();
}

TEST_CASE("a schema gives wire names, and says which members are required") {
    CHECK(reread<listing>(R"({"namespace":"été","now":"in-progress","ratio":0.1})") ==
          R"({"namespace":"été","pageSize":0,"lastPage":9,"ratio":0.1,"now":"in-progress","shoeSizes":[]})");
    CHECK(reread<long_listing>(R"({"namespace":"a"})").ends_with(R"("counts":{},"firstRow":0})"));
    CHECK(complaint<long_listing>("{}") == "the field 'namespace' is missing; it must be a string");
    CHECK(complaint<listing>(R"({"page_size":2})") ==
          "the field 'page_size' is not known; did you mean 'pageSize'?");
}

TEST_CASE("the same rules hold for JSON, queries and forms, and a refusal lists each error") {
    test_server server;
    server.post("/json", [](const json<listing>&) {});
    server.post("/query", {.executor = "default"}, [](const query<listing>&) {});
    server.post("/form", [](const form<listing>&) {});
    test_client client{server};
    const auto refusals = [&](const std::string& json_text, const std::string& pairs) {
        return std::array{
            client.post("/json", json_text), client.post("/query?" + pairs, ""),
            client.post("/form", pairs, {{"Content-Type", "application/x-www-form-urlencoded"}})};
    };

    for (const response& answer :
         refusals(R"({"a/b":1,"namespace":"four","pageSize":3,"shoeSizes":[40,2,41]})",
                  "a/b=1&namespace=four&pageSize=3&shoeSizes=40&shoeSizes=2&shoeSizes=41")) {
        CHECK(pointers(answer) == "/a~1b /namespace /pageSize /shoeSizes /shoeSizes/1 ");
        for (const char* part :
             {"'namespace' must have from 1 to 3 characters, but has 4", "must be even",
              "must have at most 2 items, but has 3", "'shoeSizes[1]' must be at least 30"}) {
            CHECK(answer.body().find(part) != std::string::npos);
        }
    }
    for (const response& answer :
         refusals(R"({"namespace":"a","pageSize":8,"lastPage":8})", "namespace=a&pageSize=8&lastPage=8")) {
        CHECK(refusal(answer).ends_with(" must not be square"));
    }
    for (const response& answer :
         refusals(R"({"namespace":"a","pageSize":100})", "namespace=a&pageSize=100")) {
        CHECK(answer.code() == status::no_content);
    }
}

TEST_CASE("a refusal lists a bounded number of errors") {
    std::string text = "[";
    for (int count = 0; count < 1000; ++count) {
        text += "true,";
    }
    try {
        std::ignore = from_json<std::vector<int>>(text + "1]");
        FAIL("it was accepted");
    } catch (const problem& refused) {
        CHECK(refused.errors().size() == 20);
        CHECK(refused.errors().back().pointer == "/19");
    }
}

struct coded {
    std::string code;
};
BOOST_DESCRIBE_STRUCT(coded, (), (code))
void describe_schema(schema<coded>& s) {
    s.member(&coded::code).pattern("(a+)+é.");
}

TEST_CASE("a pattern must match all of the text, and does not backtrack") {
    if (!HAS_RE2) {
        CHECK_THROWS_AS(std::ignore = from_json<coded>("{}"), config_error);
        return;
    }
    CHECK(from_json<coded>(R"({"code":"aaé€"})").code == "aaé€");
    CHECK(complaint<coded>(R"({"code":"aé€ "})") == "the field 'code' must match the pattern (a+)+é.");
    CHECK(complaint<coded>(R"({"code":")" + std::string(10'000, 'a') + "\"}").starts_with("the field"));
}

struct clashing {
    int a;
    int b;
};
BOOST_DESCRIBE_STRUCT(clashing, (), (a, b))
void describe_schema(schema<clashing>& s) {
    s.member(&clashing::a).name("b");
}

TEST_CASE("a mistake in a schema is reported when the route is added") {
    test_server server;
    CHECK_THROWS_WITH_AS(server.get("/", [] { return clashing{}; }),
                         doctest::Contains("clashing is wrong: it uses the name 'b' twice"), config_error);
}

TEST_CASE("the rules reach the OpenAPI document, apart for input and output") {
    test_server server;
    server.use(bearer_auth({.tokens = {{"a", "secret"}}}));
    server.post("/pages/{id}", {.description = "Adds one."},
                [](const json<std::optional<listing>>&, const header<"Authorization">&) {
                    return with_headers<json<listing, status::created>, "Location">{listing{}, {}};
                });
    server.put("/feed", {.operation_id = "follow", .produces = "text/event-stream", .consumes = "image/png"},
               [](const upload&) { return event_stream([] { return std::optional<event>{}; }); });
    server.serve_openapi();
    const auto document = from_json<boost::json::value>(
        test_client{server}.get("/openapi.json", {{"Authorization", "Bearer secret"}}).body());
    const auto at = [&](const std::string& pointer) { return to_json(document.at_pointer(pointer)); };
    const std::string post = "/paths/~1pages~1{id}/post";
    const std::string input = "/components/schemas/sluice.testing.listing";

    CHECK(at(post + "/operationId") == R"("postPagesById")");
    CHECK(at(post + "/description") == R"("Adds one.")");
    CHECK(at(post + "/requestBody/required") == "false");
    CHECK(at(post + "/parameters").find("Authorization") == std::string::npos);
    CHECK(at(post + "/responses/201/headers/Location/schema") == R"({"type":"string"})");
    CHECK(at(post + "/responses/401/content") == at(post + "/responses/default/content"));
    CHECK(at(input + "/required") == R"(["namespace"])");
    CHECK(at(input + "-Output/required") ==
          R"(["namespace","pageSize","lastPage","ratio","now","shoeSizes"])");
    CHECK(at(input + "/additionalProperties") == "false");
    CHECK(at(input + "/properties/namespace") ==
          R"({"type":"string","minLength":1,"maxLength":3,"description":"Where.","examples":["eu"]})");
    CHECK(at(input + "/properties/shoeSizes") ==
          R"({"type":"array","items":{"type":"integer","format":"int32","minimum":30},"maxItems":2})");
    CHECK(at("/paths/~1feed/put/operationId") == R"("follow")");
    CHECK(at("/paths/~1feed/put/responses/200/content") ==
          R"({"text/event-stream":{"schema":{"type":"string"}}})");
    CHECK(at("/paths/~1feed/put/requestBody/content/image~1png/schema/format") == R"("binary")");
}

}  // namespace
}  // namespace sluice::testing
