#include <sstream>

#include <sluice/sluice.hpp>

#include "refusals.hpp"
#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

struct meal {
    std::string name;
    std::int64_t id = 7;
    double heat = 0.5;
    bool rush;
    std::vector<int> ids;
};
BOOST_DESCRIBE_STRUCT(meal, (), (name, id, heat, rush, ids))

/// What the handlers made of the pairs, as a query and as a form, on a light and on a heavy route.
meal meal_from_pairs(const std::string& pairs) {
    test_server server;
    const auto both = [](const query<meal>& asked, const form<meal>& sent) {
        return to_json(*asked) == to_json(*sent) ? *asked : meal{};
    };
    server.post("/light", both);
    server.post("/heavy", {.executor = "default"}, both);
    test_client client{server};
    const text_pairs type{{"Content-Type", "application/x-www-form-urlencoded"}};
    const response light = client.post("/light?" + pairs, pairs, type);
    CHECK(client.post("/heavy?" + pairs, pairs, type).body() == light.body());
    return light.code() == status::ok ? from_json<meal>(light.body()) : meal{refusal(light), 0, 0, false, {}};
}

TEST_CASE("a hidden field does not hide what the user chose") {
    CHECK(meal_from_pairs("name=a&rush=0&rush=1").rush);
    CHECK(meal_from_pairs("name=a&rush=true&rush=false").rush);
    CHECK(!meal_from_pairs("name=a&rush=0").rush);
    CHECK(meal_from_pairs("name=&name=b&id=&id=+3").name == "b");
    CHECK(meal_from_pairs("name=b&id=&id=+3").id == 3);

    test_server server;
    server.get("/typed", [](const query<meal>& asked) { return json{asked->rush}; });
    server.get("/plain", [](const request& req) { return json{req.query<bool>("rush")}; });
    for (const char* target : {"/typed?name=&rush", "/plain?rush", "/plain?rush=0&rush=on"}) {
        CHECK(test_client{server}.get(target).body() == "true");
    }
}

TEST_CASE("a list may have indexes") {
    for (const char* pairs :
         {"ids[0]=4&ids[1]=5", "ids%5B10%5D=5&ids%5B9%5D=4", "ids.0=4&ids.1=5", "ids[]=4&ids[]=5"}) {
        CHECK(meal_from_pairs("name=a&"s + pairs).ids == std::vector{4, 5});
    }
    for (const char* pairs : {"ids[99999999999]=4", "ids[-1]=4", "ids[0][x]=4"}) {
        CHECK(meal_from_pairs("name=a&"s + pairs).name.ends_with("an index from 0 to 9999"));
    }
    CHECK(meal_from_pairs("name[0]=a").name == "a");
}

TEST_CASE("null stands for a member that is left out") {
    CHECK(reread<meal>(R"({"name":"a","heat":1,"heat":null,"ids":null,"rush":null})") ==
          R"({"name":"a","id":7,"heat":0.5,"rush":false,"ids":[]})");
}

TEST_CASE("a number may come as a string") {
    CHECK(from_json<meal>(R"({"name":"a","id":"9007199254740993"})").id == 9'007'199'254'740'993);
    CHECK(from_json<meal>(R"({"name":"a","heat":"1.5"})").heat == 1.5);
    for (const char* text : {R"("")", R"("007")", R"("1,000")", R"("NaN")", R"(" 1")"}) {
        CHECK(complaint<double>(text) == "the JSON must be a finite number, not a string");
    }
}

TEST_CASE("half of a surrogate pair is a replacement character") {
    CHECK(from_json<std::string>(R"("cut \ud83d")") == "cut \uFFFD");
    CHECK(from_json<std::string>(R"("\ude00\ud83d\ud83d\ude00\ud83d\n")") == "\uFFFD\uFFFD😀\uFFFD\n");
}

TEST_CASE("JSON as people type it is refused with its cause") {
    for (const auto& [text, cause] : text_pairs{{R"({"name":"a",})", "trailing comma"},
                                                {R"({"ids":[1, ]})", "trailing comma"},
                                                {"{ // mine\n}", "comment"},
                                                {R"({"id":1 /* one */})", "comment"},
                                                {"{} # end", "comment"},
                                                {R"({"heat":NaN})", "NaN"},
                                                {R"({"other":-Infinity})", "Infinity"},
                                                {"{'name':'a'}", "single quotes"},
                                                {"{“name”:1}", "typographic"},
                                                {"{name:1}", "name must be in double quotes"},
                                                {R"({"rush":True})", "lower case"},
                                                {R"({"id":007})", "leading zero"},
                                                {R"({"heat":.5})", "both sides"},
                                                {R"({"name":"C:\Users"})", "backslash"},
                                                {"{\"name\":\"a\nb\"}", "line break"},
                                                {"{\u00A0}", "non-breaking"},
                                                {R"({"id":1 "heat":2})", "comma"},
                                                {"name=a", "form"}}) {
        CAPTURE(text);
        CHECK(complaint<meal>(text).find(cause) != std::string::npos);
    }
}

TEST_CASE("an optional body may be missing, and the server's own page need not name its type") {
    test_server server;
    server.post("/meal", [](const json<std::optional<meal>>& given) { return json{given->has_value()}; });
    test_client client{server};
    const auto post_from = [&](const std::string& origin) {
        return client.post("/meal", R"({"name":""})", {{"Host", "nas.lan:8080"}, {"Origin", origin}}).code();
    };

    CHECK(client.post("/meal", "").body() == "false");
    CHECK(client.post("/meal", "\r\n").body() == "false");
    CHECK(post_from("http://nas.lan:8080") == status::ok);
    CHECK(post_from("http://nas.lan") == status::unsupported_media_type);
    CHECK(post_from("null") == status::unsupported_media_type);
}

TEST_CASE("a form's charset is honoured, or refused by name") {
    test_server server;
    server.post("/meal", [](const form<meal>& sent) { return sent->name; });
    test_client client{server};
    const auto post = [&](const std::string& parameters, const std::string& body) {
        return client.post("/meal", body,
                           {{"Content-Type", "application/x-www-form-urlencoded" + parameters}});
    };

    CHECK(post("; charset=ISO-8859-1", "name=caf%E9").body() == "café");
    CHECK(post("", "name=%80&_charset_=windows-1252").body() == "€");
    CHECK(post("; charset=latin1", "name=%C3%A9").body() == "Ã©");
    CHECK(refusal(post("; charset=Shift_JIS", "name=%82%A0"), status::unsupported_media_type)
              .find("Shift_JIS") != std::string::npos);
    CHECK(refusal(post("; charset=UTF-8", "name=caf%E9")).ends_with("not valid in that"));
    CHECK(client
              .post("/meal",
                    "--b\r\nContent-Disposition: form-data; name=name\r\n"
                    "Content-Type: text/plain; charset=iso-8859-1\r\n\r\ncaf\xE9\r\n--b--",
                    {{"Content-Type", "multipart/form-data; boundary=b"}})
              .body() == "café");
}

TEST_CASE("a slash too many or too few gets a hint") {
    test_server server;
    server.post("/items", [] {});
    server.get("/items/{id}/parts/", [] {});
    test_client client{server};

    for (const char* target : {"/items/", "//items"}) {
        CHECK(refusal(client.get(target), status::not_found).ends_with("but one has '/items'"));
    }
    CHECK(refusal(client.get("/items/7/parts"), status::not_found).ends_with("'/items/7/parts/'"));
    CHECK(refusal(client.get("/other/"), status::not_found) == "no route has this path");
}

TEST_CASE("a status prints as its number and its name") {
    std::ostringstream text;
    text << status::not_found << ", " << status{299};
    CHECK(text.str() == "404 Not Found, 299");
}

}  // namespace
}  // namespace sluice::testing
