#include <set>

#include <boost/uuid/uuid.hpp>

#include <sluice/server/boost_json.hpp>
#include <sluice/sluice.hpp>

#include "refusals.hpp"
#include "server_support/test_server.hpp"
#include "shop.hpp"

namespace sluice::testing {
namespace {

struct shelf_code {
    char row = 0;
    bool operator==(const shelf_code&) const = default;
    bool operator<(const shelf_code& other) const { return row < other.row; }
};

}  // namespace
}  // namespace sluice::testing

template <>
struct sluice::converter<sluice::testing::shelf_code> {
    static constexpr std::string_view format = "shelf";
    static std::string to_wire(testing::shelf_code code) { return std::string{'#', code.row}; }
    static std::optional<testing::shelf_code> from_wire(const std::string& text) {
        return text.size() == 2 && text[0] == '#' ? std::optional{testing::shelf_code{text[1]}}
                                                  : std::nullopt;
    }
};

namespace sluice::testing {
namespace {

namespace chrono = std::chrono;

std::string in_quotes(std::string_view text) {
    return to_json(text);
}

struct stocking {
    shelf_code shelf;
    std::vector<shelf_code> spares;
};
BOOST_DESCRIBE_STRUCT(stocking, (), (shelf, spares))

TEST_CASE("one converter serves JSON, keys, paths, queries, forms and headers") {
    test_server server;
    server.post("/{at}", [](path<"at", shelf_code> at, header<"X-Shelf", std::optional<shelf_code>> sent,
                            const query<stocking>& asked, const form<stocking>& filled) {
        return std::map<shelf_code, stocking>{{*at, *asked}, {sent->value(), *filled}};
    });
    test_client client{server};
    const text_pairs fields{{"X-Shelf", "#b"}, {"Content-Type", "application/x-www-form-urlencoded"}};

    CHECK(client.post("/%23a?shelf=%23c&spares=%23d", "shelf=%23e", fields).body() ==
          R"({"#a":{"shelf":"#c","spares":["#d"]},"#b":{"shelf":"#e","spares":[]}})");
    CHECK(refusal(client.post("/a", "", fields)) == "the path value 'at' must be a valid shelf");
    CHECK(complaint<stocking>("{}") == "the field 'shelf' is missing; it must be a valid shelf");
    CHECK(complaint<stocking>(R"({"shelf":7})") == "the field 'shelf' must be a valid shelf, not a number");
}

TEST_CASE("a time is read as clients spell it, and written in UTC") {
    using instant = chrono::sys_time<chrono::microseconds>;
    for (const char* text : {"2026-03-01T12:00:00Z", "2026-03-01t12:00:00.000z", "2026-03-01 13:00:00+01",
                             "2026-03-01T13:30+0130", "2026-03-01T13:00:00 01:00", "2026-03-01 12:00:00 UTC",
                             "2026-03-01 13:00:00 +0100 CET", "2026-03-01T13:00:00+01:00[Europe/Paris]",
                             "2026-02-28T23:00:00-13:00", "2026-03-01T11:59:60Z"}) {
        CAPTURE(text);
        CHECK(reread<instant>(in_quotes(text)) == R"("2026-03-01T12:00:00Z")");
    }
    CHECK(reread<instant>(R"("1969-12-31T23:59:59,1234567891Z")") == R"("1969-12-31T23:59:59.123456Z")");
    CHECK(reread<chrono::sys_seconds>(R"("0001-01-01T00:00:00.9Z")") == R"("0001-01-01T00:00:00Z")");
    for (const char* text :
         {"2026-03-01T12:00:00", "2026-03-01", "2026-02-30T12:00:00Z", "2026-03-01T24:00:00Z", "03/01/2026",
          "2026-03-01T12:00:00 CET", "0000-01-01T00:00:00+01:00", ""}) {
        CAPTURE(text);
        CHECK(complaint<instant>(in_quotes(text)).starts_with("the JSON must be a time with its offset"));
    }
    CHECK(complaint<instant>("1772366400").ends_with("not a number"));
    CHECK(complaint<chrono::sys_time<chrono::nanoseconds>>(R"("0001-01-01T00:00:00Z")")
              .ends_with("1678 to 2261"));
    CHECK(reread<chrono::year_month_day>(R"("2024-02-29")") == R"("2024-02-29")");
    CHECK(complaint<chrono::sys_days>(R"("2026-02-29")") == "the JSON must be a date such as 2026-03-01");
    CHECK_THROWS_AS(std::ignore = to_json(chrono::sys_seconds::max()), std::invalid_argument);
}

TEST_CASE("a duration needs its unit, and is never rounded") {
    for (const char* text : {"PT90S", "PT1M30S", "P0DT0H1.5M", "90s", "1m30s", "1 min 30 s", "90000ms"}) {
        CAPTURE(text);
        CHECK(from_json<chrono::seconds>(in_quotes(text)) == 90s);
    }
    for (const char* text : {"90", "P1M", "P1Y", "PT", "P", "500ms", "1 month", "999999999999999999h"}) {
        CAPTURE(text);
        CHECK(complaint<chrono::seconds>(in_quotes(text)).starts_with("the JSON must be a duration"));
    }
    CHECK(reread<chrono::milliseconds>(R"("-1.25s")") == R"("-PT1.25S")");
    CHECK(reread<chrono::hours>(R"("P1W")") == R"("PT604800S")");
    CHECK(reread<chrono::duration<double>>(R"("0.1s")") == R"("PT0.1S")");
}

TEST_CASE("UUIDs and bytes are read in their usual spellings") {
    for (const char* text :
         {"123E4567-E89B-12D3-A456-426614174000", "{123e4567-e89b-12d3-a456-426614174000}",
          "123e4567e89b12d3a456426614174000", "urn:uuid:123e4567-e89b-12d3-a456-426614174000"}) {
        CHECK(reread<boost::uuids::uuid>(in_quotes(text)) == R"("123e4567-e89b-12d3-a456-426614174000")");
    }
    CHECK(complaint<boost::uuids::uuid>(R"("123e4567-e89b-12d3-a456_426614174000")")
              .starts_with("the JSON must"));
    for (const char* text : {"+/8=", "-_8", "+/\r\n8="}) {
        CHECK(reread<std::vector<std::byte>>(in_quotes(text)) == R"("+/8=")");
    }
    for (const char* text : {"abcde", "a*==", "YQ==YQ=="}) {
        CHECK(complaint<std::vector<std::byte>>(in_quotes(text)) == "the JSON must be bytes in Base64");
    }
}

struct chain {
    std::array<int, 2> pair;
    std::set<std::string> names;
    std::map<shop::colour, std::map<int, bool>> table;
    std::unique_ptr<chain> next;
};
BOOST_DESCRIBE_STRUCT(chain, (), (pair, names, table, next))

TEST_CASE("arrays, sets, maps with other keys and pointers have a JSON form") {
    CHECK(reread<chain>(
              R"({"pair":[1,2],"names":["b","a","b"],"table":{"red":{"-3":true}},"next":{"pair":[3,4]}})") ==
          R"({"pair":[1,2],"names":["a","b"],"table":{"red":{"-3":true}},)"
          R"("next":{"pair":[3,4],"names":[],"table":{},"next":null}})");
    CHECK(complaint<chain>(R"({"pair":[1,2,3]})") ==
          "the field 'pair' must be an array of 2 items, not one of 3");
    CHECK(complaint<chain>(R"({"table":{"pink":{}}})") ==
          "the field 'table.pink' has a name that must be one of 'red', 'green', 'blue'");
}

struct leaf_node {
    int size = 0;
};
BOOST_DESCRIBE_STRUCT(leaf_node, (), (size))
void describe_schema(schema<leaf_node>& s) {
    s.tag("kind", "leaf").refuse_unknown();
}

struct branch_node {
    std::vector<std::variant<leaf_node, branch_node>> parts;
};
BOOST_DESCRIBE_STRUCT(branch_node, (), (parts))
void describe_schema(schema<branch_node>& s) {
    s.tag("kind", "branch");
}

TEST_CASE("a variant is told by its tag, wherever that stands") {
    using node = std::variant<leaf_node, branch_node>;
    CHECK(reread<node>(
              R"({"parts":[{"size":2,"kind":"leaf"},{"parts":[],"kind":"branch"}],"kind":"branch"})") ==
          R"({"kind":"branch","parts":[{"kind":"leaf","size":2},{"kind":"branch","parts":[]}]})");
    CHECK(complaint<node>("{}") == "the field 'kind' is missing; it must be one of 'leaf', 'branch'");
    CHECK(complaint<node>(R"({"kind":3})") == "the field 'kind' must be one of 'leaf', 'branch'");
    CHECK(complaint<node>(R"({"kind":"leaf","kind":"branch"})") == "the field 'kind' must be 'leaf'");

    test_server server;
    CHECK_THROWS_AS(server.post("/", [](const json<std::variant<leaf_node, shop::item>>&) {}), config_error);
}

TEST_CASE("a variant is oneOf with a discriminator in the OpenAPI document") {
    test_server server;
    server.post("/", [](const json<branch_node>&) {});
    server.serve_openapi();
    const auto document = from_json<boost::json::value>(test_client{server}.get("/openapi.json").body());
    const auto at = [&](const std::string& pointer) { return to_json(document.at_pointer(pointer)); };
    const std::string leaf = "/components/schemas/sluice.testing.leaf_node";
    const std::string branch = "/components/schemas/sluice.testing.branch_node";
    const std::string part = branch + "/properties/parts/items";

    CHECK(at(part + "/oneOf") == R"([{"$ref":"#)" + leaf + R"("},{"$ref":"#)" + branch + R"("}])");
    CHECK(at(part + "/discriminator/propertyName") == R"("kind")");
    CHECK(at(part + "/discriminator/mapping") ==
          R"({"leaf":"#)" + leaf + R"(","branch":"#)" + branch + R"("})");
    CHECK(at(leaf + "/required") == R"(["kind"])");
}

struct amendment {
    omittable<std::string> name;
    omittable<std::optional<int>> size;
};
BOOST_DESCRIBE_STRUCT(amendment, (), (name, size))

TEST_CASE("an omittable tells absent from null") {
    for (const char* text : {"{}", R"({"size":null})", R"({"name":"a","size":1})"}) {
        CHECK(reread<amendment>(text) == text);
    }
    CHECK(complaint<amendment>(R"({"name":null})") == "the field 'name' must be a string, not null");

    std::optional<int> size = 4;
    from_json<amendment>("{}").size.assign_to(size);
    CHECK(size == 4);
    from_json<amendment>(R"({"size":null})").size.assign_to(size);
    CHECK(!size);
}

struct fixed_record {
    explicit fixed_record(int given) : id{given} {}
    const int id;
};
BOOST_DESCRIBE_STRUCT(fixed_record, (), (id))

TEST_CASE("a struct that cannot be read can still be written") {
    CHECK(to_json(std::vector{fixed_record{3}}) == R"([{"id":3}])");
}

}  // namespace
}  // namespace sluice::testing
