#include <set>
#include <unordered_map>

#include <sluice/server/boost_json.hpp>

#include "caching_server.hpp"

namespace sluice::testing {
namespace {

struct filter {
    int days = 7;
    std::vector<std::string> tags{};
    std::optional<std::string> note{};
};
BOOST_DESCRIBE_STRUCT(filter, (), (days, tags, note))

struct order {
    std::unordered_map<std::string, int> counts{};
    std::vector<double> weights{};
    omittable<std::optional<int>> limit{};
    boost::json::value extra{};
};
BOOST_DESCRIBE_STRUCT(order, (), (counts, weights, limit, extra))

struct offer {
    int code = 0;
    static inline std::atomic<bool> is_open{true};
};
BOOST_DESCRIBE_STRUCT(offer, (), (code))

void describe_schema(schema<offer>& described) {
    described.member(&offer::code).check([](int) { return offer::is_open.load(); }, "must be valid now");
}

struct dated {
    static inline std::atomic<int> today{1};
    int day = today;
};
BOOST_DESCRIBE_STRUCT(dated, (), (day))

struct tenant {
    std::string name;

    [[nodiscard]] std::string to_bytes() const { return name; }
    static tenant from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

using spellings = std::vector<std::vector<std::string>>;

/// The requests in one group share an answer, and no two groups do.
void expect_groups(const spellings& groups, const std::function<http_response(const std::string&)>& send) {
    std::set<std::string> seen;
    for (const std::vector<std::string>& group : groups) {
        const std::string first = send(group[0]).body;
        CAPTURE(group[0]);
        CHECK(first.starts_with("run"));
        CHECK(seen.insert(first).second);
        for (const std::string& each : group) {
            CHECK(send(each).body == first);
        }
    }
}

TEST_CASE_FIXTURE(caching_server, "the key is the values of the arguments, however they are spelled") {
    get("/report/{id}", on_worker,
        cached(ten_seconds, [this](path<"id", int>, const query<filter>&) { return next_run(); }));
    get("/other/{id}", on_worker,
        cached(ten_seconds, [this](path<"id", int>, const query<filter>&) { return next_run(); }));
    expect_groups({{"/report/1", "/report/01", "/report/%31?days=7", "/report/1?utm_source=mail"},
                   {"/other/1"},
                   {"/report/2"},
                   {"/report/1?days=8&note=a+b", "/report/1?note=a%20b&days=08"},
                   {"/report/1?tags=a&tags=b"},
                   {"/report/1?tags=b&tags=a"},
                   {"/report/1?tags=ab"},
                   {"/report/1?tags=a&note=b"}},
                  [this](const std::string& target) { return fetch(target); });
    const int before = runs;
    CHECK(fetch("/report/one").status == 400);
    CHECK(runs == before);
}

TEST_CASE_FIXTURE(caching_server,
                  "a check of the user's runs for every request, however often its target has come") {
    get("/offer", on_worker, cached(ten_seconds, [this](const query<offer>&) { return next_run(); }));
    CHECK(fetch("/offer?code=1").status == 200);
    offer::is_open = false;
    CHECK(fetch("/offer?code=1").status == 400);
}

TEST_CASE_FIXTURE(caching_server, "an answer is not kept under a default that has changed meanwhile") {
    get("/day", on_worker,
        cached(ten_seconds, [](const query<dated>& asked) { return std::to_string(asked->day); }));
    const http_client holder = hold_worker();
    const http_client other = begin("/hold");
    http_client early = ask("/day");
    dated::today = 2;
    workers_free.open();
    CHECK(early.read().body == "2");
    CHECK(fetch("/day?day=1").body == "1");
    advance(1ms);
    CHECK(fetch("/day").body == "2");
}

TEST_CASE_FIXTURE(caching_server, "a body counts by its value, whatever its size") {
    post("/orders", on_worker, cached(ten_seconds, [this](const json<order>&) { return next_run(); }));
    const std::string padding(200'000, ' ');
    const std::string long_text(5'000'000, 'x');
    expect_groups(
        {{R"({"counts":{"a":1,"b":2,"c":3}})", R"({ "unknown":0, "counts":{"c":3,"\u0061":1,"b":2}})",
          R"({"counts":{"b":2,"c":3,"a":1}})" + padding,
          R"({"counts":{"b":2,"c":3,"a":1}})" + padding.substr(0, 9000)},
         {R"({"counts":{"a":2,"b":1,"c":3}})"},
         {R"({"weights":[1,2.5]})", R"({"weights":[1.0,25e-1]})"},
         {"{}"},
         {R"({"limit":null})"},
         {R"({"limit":0})"},
         {R"({"extra":{"a":1,"b":[]}})"},
         {R"({"extra":{"b":[],"a":1}})"},
         {R"({"extra":")" + long_text + R"(a"})"},
         {R"({"extra":")" + long_text + R"(b"})"}},
        [this](const std::string& body) { return connect().post("/orders", body); });
    CHECK(connect().post("/orders", "[" + padding).status == 400);
}

TEST_CASE_FIXTURE(caching_server, "an upload counts by its bytes, and reaches the handler whole") {
    const auto length = cached(ten_seconds, [this](const upload& sent) {
        return next_run() + " of " + std::to_string(sent.bytes().size());
    });
    post("/length", on_worker, length);
    expect_groups({{"\xff"}, {"\xfe"}},
                  [this](const std::string& body) { return connect().post("/length", body); });
    const std::string large(5'000'000, 'x');
    CHECK(connect().post("/length", large).body == "run 3 of 5000000");
    CHECK(connect().post("/length", large).body == "run 3 of 5000000");
    CHECK(metric(R"(sluice_memory_held_bytes{use="cache"})") < 10'000);
    length.remove({"", "", "", large});
    CHECK(connect().post("/length", large).body == "run 4 of 5000000");
}

TEST_CASE_FIXTURE(caching_server, "header fields and attached values count if the handler takes them") {
    use([](request& req) { req.attach(tenant{std::string{req.header("X-Tenant").value_or("")}}); });
    get("/page", on_worker,
        cached(ten_seconds, [this](const header<"Accept-Language", std::optional<std::string>>&,
                                   attached<tenant>, const std::stop_token&) { return next_run(); }));
    expect_groups({{"", "User-Agent: other\r\n", "Cache-Control: no-cache\r\n"},
                   {"Accept-Language: de\r\n", "accept-language:  de\r\n"},
                   {"X-Tenant: de\r\n"}},
                  [this](const std::string& fields) { return connect().get("/page", fields); });
}

TEST_CASE_FIXTURE(caching_server,
                  "callers with credentials have answers of their own, unless the route says not") {
    const auto handler = [this] { return next_run(); };
    get("/open", on_worker, cached(ten_seconds, handler));
    routes guarded =
        group("/user", on_worker, bearer_auth({.tokens = {{"ann", "a1"}, {"ann", "a2"}, {"bob", "b"}}}));
    guarded.get("/own", cached(ten_seconds, handler));
    guarded.get("/common", cached({.fresh = 10s, .same_for_all = true}, handler));
    const auto with_token = [this](const char* target) {
        return [this, target](const std::string& token) {
            return connect().get(target, "Authorization: Bearer " + token + "\r\n");
        };
    };
    expect_groups({{"a1", "a2"}, {"b"}}, with_token("/user/own"));
    expect_groups({{"a1", "a2", "b"}}, with_token("/user/common"));
    CHECK(with_token("/user/common")("wrong").status == 401);
    CHECK(fetch("/user/common").status == 401);

    expect_groups({{"", "Accept: */*\r\n"},
                   {"Cookie: session=1\r\n"},
                   {"Cookie: session=2\r\n"},
                   {"X-Api-Key: 1\r\n", "x-api-key: 1\r\n"},
                   {"Authorization: Bearer unverified\r\n"}},
                  [this](const std::string& fields) { return connect().get("/open", fields); });
    CHECK(fetch("/open?access_token=1").body != fetch("/open").body);
}

TEST_CASE_FIXTURE(caching_server, "a key function stands for the request, beside the other arguments") {
    const cached page{
        ten_seconds, [](const request& req) { return req.header("X-Theme"); },
        [this](const request& req, path<"id", int>) { return next_run() + ' ' + std::string{req.method()}; }};
    route("GET, POST", "/page/{id}", on_worker, page);
    http_client client = connect();
    client.send(request_text("HEAD", "/page/1"));
    CHECK(client.read_head().header("Content-Length") == "9");
    CHECK(fetch("/page/1").body == "run 1 GET");
    CHECK(fetch("/page/2").body == "run 2 GET");
    CHECK(client.post("/page/1", "").body == "run 3 POST");
    CHECK(client.get("/page/1", "X-Theme: dark\r\n").body == "run 4 GET");
    page.remove("dark", 1);
    CHECK(client.get("/page/1", "X-Theme: dark\r\n").body == "run 5 GET");
    CHECK(fetch("/page/1").body == "run 1 GET");
}

TEST_CASE("a batched route puts each key into a batch once") {
    caching_server server{one_worker};
    const cached squares{ten_seconds, batched({}, [](std::span<path<"n", int>> items) {
                             std::vector<std::string> results(items.size());
                             std::ranges::transform(items, results.begin(), [&](const auto& each) {
                                 return std::to_string(*each * *each) + " among " +
                                        std::to_string(items.size());
                             });
                             return results;
                         })};
    server.get("/square/{n}", on_worker, squares);
    const http_client holder = server.hold_worker();
    std::array clients{server.ask("/square/2"), server.ask("/square/3"), server.ask("/square/2")};
    server.workers_free.open();
    CHECK(clients[0].read().body == "4 among 2");
    CHECK(clients[1].read().body == "9 among 2");
    CHECK(clients[2].read().body == "4 among 2");
    squares.remove(2);
    CHECK(server.fetch("/square/2").body == "4 among 1");
    CHECK(server.fetch("/square/3").body == "9 among 2");
}

TEST_CASE("a cached route needs an executor, and times that are not negative") {
    test_server server;
    CHECK_THROWS_WITH_AS(server.get("/light", cached(ten_seconds, [] {})),
                         doctest::Contains{"needs an executor"}, config_error);
    CHECK_THROWS_AS(cached({.fresh = -1s}, [] {}), config_error);
}

}  // namespace
}  // namespace sluice::testing
