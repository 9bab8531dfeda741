// Arguments, results and middleware, through the test client. It runs in this folder.

#include <map>

#include <boost/describe.hpp>

#include <sluice/middleware/access_log.hpp>
#include <sluice/middleware/auth.hpp>
#include <sluice/middleware/compression.hpp>
#include <sluice/middleware/cors.hpp>
#include <sluice/middleware/rate_limit.hpp>
#include <sluice/middleware/request_id.hpp>
#include <sluice/middleware/traceparent.hpp>
#include <sluice/middleware/trusted_proxies.hpp>
#include <sluice/server/app.hpp>
#include <sluice/server/argument.hpp>
#include <sluice/server/boost_json.hpp>
#include <sluice/server/cookie.hpp>
#include <sluice/server/field.hpp>
#include <sluice/server/file.hpp>
#include <sluice/server/form.hpp>
#include <sluice/server/form_data.hpp>
#include <sluice/server/json.hpp>
#include <sluice/server/middleware.hpp>
#include <sluice/server/openapi.hpp>
#include <sluice/server/parameters.hpp>
#include <sluice/server/problem.hpp>
#include <sluice/server/request.hpp>
#include <sluice/server/response.hpp>
#include <sluice/server/result.hpp>
#include <sluice/server/route_description.hpp>
#include <sluice/server/route_options.hpp>
#include <sluice/server/routes.hpp>
#include <sluice/server/status.hpp>
#include <sluice/server/stream.hpp>
#include <sluice/server/test_client.hpp>

#include "check.hpp"

namespace shop {

enum class colour { red, green };
BOOST_DESCRIBE_ENUM(colour, red, green)

struct item {
    std::string name;
    int size = 1;
    std::optional<colour> paint;
    std::vector<int> parts;
};
BOOST_DESCRIBE_STRUCT(item, (), (name, size, paint, parts))

/// It stands for a type that its user cannot change.
struct language {
    std::string tag;
};

struct csv {
    std::string text;

    sluice::response to_response(const sluice::request&) const { return {text, "text/csv"}; }
    static void describe(sluice::route_description& route) {
        route.schemas["rows"] = R"({"type":"string"})";
        route.answers[sluice::status::ok].push_back(
            {.media_type = "text/csv", .schema = R"({"$ref":"#/components/schemas/rows"})"});
    }
};

}  // namespace shop

template <>
struct sluice::argument<shop::language> {
    static shop::language from_request(const request& req) {
        return {std::string{req.cookie("lang").value_or("en")}};
    }
    static void describe(route_description& route) {
        route.parameters.push_back({.name = "lang", .place = "cookie", .required = false, .schema = "{}"});
        route.bodies.push_back({"text/x-language"});
    }
};

template <>
struct sluice::result<shop::language> {
    static response to_response(const shop::language& value, const request&) {
        return {value.tag, media::html};
    }
};

namespace {

using namespace std::chrono_literals;
using namespace sluice::literals;
using shop::item;
using sluice::request;
using sluice::response;
using sluice::status;
using sluice::task;
using v1_0::has;

static_assert(1_GiB == 1024_MiB && 1_MiB == 1024_KiB && 1_KiB == 1024);

sluice::settings quiet() {
    return {{"log.level", "off"}, {"executors.default.threads", 1}};
}

const char* fine() {
    return "fine";
}

void values() {
    const auto read = sluice::from_json<item>(R"({"name":"cup","paint":"green","parts":[1,2],"other":0})");
    CHECK(sluice::to_json(read) == R"({"name":"cup","size":1,"paint":"green","parts":[1,2]})");
    CHECK(sluice::to_json(std::map<std::string, double>{{"a", 0.5}}) == R"({"a":0.5})");
    CHECK_THROWS(sluice::problem, sluice::from_json<item>("{}"));
    CHECK(sluice::reason_phrase(status::not_found) == "Not Found");
    CHECK_THROWS(std::invalid_argument, sluice::problem{status{99}});

    response made = response{"old", sluice::media::binary}.set_body("new").set_status(status::accepted);
    made.set_header("A", "0").set_header("a", "1").add_header("A", "2").add_header("B", "3").remove_header(
        "b");
    std::string all;
    for (const sluice::field& each : made.headers()) {
        all += each.name == "Content-Type" ? "" : each.value;
    }
    CHECK(made.code() == status::accepted && made.body() == "new" && !made.is_streamed() && all == "12");
    CHECK(made.header("content-type") == sluice::media_type{"application/octet-stream"}.text());
    CHECK_THROWS(std::invalid_argument, made.set_header("A", "1\r\n"));

    const sluice::cookie session{.name = "id",
                                 .value = "7",
                                 .path = "/shop",
                                 .domain = "shop.example",
                                 .max_age = 1h,
                                 .expires = std::chrono::system_clock::time_point{24h},
                                 .secure = true,
                                 .http_only = true,
                                 .same_site = sluice::same_site::lax};
    const response moved = sluice::redirect("/a b").set_cookie(session);
    CHECK(moved.code() == status::see_other && moved.header("Location") == "/a%20b");
    for (const char* part : {"id=7;", "Path=/shop", "Domain=shop.example", "Max-Age=3600",
                             "Expires=Fri, 02 Jan 1970 00:00:00 GMT", "Secure", "HttpOnly", "SameSite=Lax"}) {
        CHECK(has(moved.header("Set-Cookie").value_or(""), part));
    }
}

void arguments() {
    sluice::app app{quiet()};
    app.route("POST, PUT", "/raw/{id}/{rest...}", [](const request& req) {
        CHECK(req.target() == "/raw/7/a%20b/c?n=3&n=4" && req.path() == "/raw/7/a b/c");
        CHECK(req.pattern() == "/raw/{id}/{rest...}" && req.param<int>("id") == 7 &&
              req.param("rest") == "a b/c");
        CHECK(req.query<int>("n") == 3 && req.query() == sluice::text_pairs{{"n", "3"}, {"n", "4"}});
        CHECK(req.header("cookie") && !req.headers().empty() && req.cookie("b") == "2" &&
              req.cookies().size() == 2);
        CHECK(req.client_address() == "192.0.2.1" && req.client_subject().empty() && req.backend().empty());
        CHECK(!req.stop_token().stop_requested() && req.stop_reason() == sluice::stop_reason::none);
        return std::string{req.method()}.append(req.body());
    });
    app.put("/items/{id}",
            {.executor = "default",
             .priority = sluice::priority::high,
             .affinity = std::string{"items"},
             .deadline = 1h,
             .idempotent = true,
             .max_in_flight = 4,
             .max_body = 1_KiB,
             .summary = "Saves an item",
             .tags = {"items"},
             .hidden = false},
            [](sluice::path<"id", int> id, sluice::header<"X-Extra", std::optional<int>> extra,
               sluice::json<item> given) {
                given->size = *id + extra->value_or(0);
                return *given;
            });
    app.get("/items", [](const sluice::query<item>& asked) { return asked->parts; });
    app.patch("/any", [](const sluice::json<boost::json::value>& given) { return given->at("inner"); });
    app.post("/form",
             [](const sluice::form<item>& sent) { return sent->name + std::to_string(sent.files().size()); });
    app.post("/fields", [](const sluice::form_data& sent) {
        return sent.fields.at(0).second + sent.files.at(0).field();
    });
    app.post("/upload", [](const sluice::upload& sent) {
        return sent.filename() + ' ' + sent.content_type() + ' ' + std::string{sent.bytes()};
    });
    app.post("/language", [](const shop::language& spoken) { return spoken; });
    app.get("/table", [] { return shop::csv{"a,b"}; });
    app.get("/secret", {.hidden = true}, fine);
    app.use({[](request&) {},
             [](sluice::route_description& route) {
                 route.security["key"] = R"({"type":"apiKey","in":"header","name":"X-Key"})";
             }});
    CHECK_THROWS(sluice::config_error, app.get("/table", fine));
    app.serve_openapi({.title = "Shop",
                       .version = "1.2",
                       .description = "Sells.",
                       .servers = {"https://shop.example"},
                       .path = "/api.json",
                       .page = "/docs",
                       .page_assets = "/assets",
                       .page_folder = ""},
                      {.hidden = true});

    sluice::test_client client{app};
    const sluice::test_request raw{.method = "PUT",
                                   .target = "/raw/7/a%20b/c?n=3&n=4",
                                   .headers = {{"Cookie", "a=1; b=\"2\""}},
                                   .body = "!",
                                   .client_address = "192.0.2.1",
                                   .most_pieces = 1};
    CHECK(client.send(raw).body() == "PUT!");
    const response saved = client.put("/items/7", R"({"name":"cup"})", {{"X-Extra", "2"}});
    CHECK(saved.header("Content-Type") == sluice::media::json.text() &&
          sluice::from_json<item>(saved.body()).size == 9);
    const response unfit = client.put("/items/seven", R"({"name":"cup"})");
    CHECK(unfit.code() == status::bad_request && unfit.header("Content-Type") == "application/problem+json");
    CHECK(client.put("/items/7", std::string(2_KiB, ' ')).code() == status::content_too_large);
    CHECK(client.get("/items/7").code() == status::method_not_allowed);
    CHECK(client.get("/items?name=cup&parts=1&parts[]=2").body() == "[1,2]");
    CHECK(client.patch("/any", R"({"inner":[true,null]})").body() == "[true,null]");

    const sluice::text_pairs multipart{{"Content-Type", "multipart/form-data; boundary=B"}};
    const std::string parts =
        "--B\r\nContent-Disposition: form-data; name=\"name\"\r\n\r\ncup\r\n"
        "--B\r\nContent-Disposition: form-data; name=\"photo\"; filename=\"a.png\"\r\n"
        "Content-Type: image/png\r\n\r\nPNG\r\n--B--\r\n";
    CHECK(client.post("/form", parts, multipart).body() == "cup1");
    CHECK(client.post("/form", "name=a+b", {{"Content-Type", "application/x-www-form-urlencoded"}}).body() ==
          "a b0");
    CHECK(client.post("/fields", parts, multipart).body() == "cupphoto");
    CHECK(client.post("/fields", "{}", {{"Content-Type", "application/json"}}).code() ==
          status::unsupported_media_type);
    CHECK(client.post("/upload", parts, multipart).body() == "a.png image/png PNG");
    CHECK(client.post("/language", "", {{"Cookie", "lang=cy"}}).body() == "cy");
    CHECK(client.get("/table").header("Content-Type") == "text/csv");

    const auto document = sluice::from_json<boost::json::value>(client.get("/api.json").body());
    const auto at = [&](const char* pointer) { return sluice::to_json(document.at_pointer(pointer)); };
    CHECK(at("/info/title") == R"("Shop")" && at("/info/version") == R"("1.2")" &&
          at("/info/description") == R"("Sells.")");
    CHECK(at("/servers/0/url") == R"("https://shop.example")" && !has(at("/paths"), "/secret"));
    CHECK(at("/paths/~1items~1{id}/put/summary") == R"("Saves an item")" &&
          at("/paths/~1items~1{id}/put/tags") == R"(["items"])");
    CHECK(at("/paths/~1language/post/parameters/0/in") == R"("cookie")");
    CHECK(has(at("/paths/~1language/post/requestBody/content"), "text/x-language"));
    CHECK(has(at("/paths/~1table/get/responses/200/content"), "text/csv"));
    CHECK(has(at("/components/schemas"), R"("shop.item":)") && has(at("/components/schemas"), R"("rows":)"));
    CHECK(at("/components/securitySchemes/key/name") == R"("X-Key")");
    CHECK(has(client.get("/docs").body(), "/assets/"));
}

void results() {
    using created = sluice::with_headers<sluice::json<int, status::created>>;
    sluice::app app{quiet()};
    app.post("/new/{size}", [](sluice::path<"size", int> size) -> std::variant<created, sluice::problem> {
        if (*size < 1) {
            return sluice::problem{status::unprocessable_content, "too small"};
        }
        return created{*size, {{"Location", "/items/1"}}};
    });
    app.del("/nothing", [] {});
    app.get("/absent", [] { return std::optional<std::string>{}; });
    app.get("/throw/{known}", [](const request& req) {
        if (req.param<bool>("known")) {
            throw std::out_of_range{"sold out"};
        }
        throw std::runtime_error{"private"};
    });
    app.on_exception<std::out_of_range>(
        [](const std::out_of_range& error) { return sluice::problem{status::conflict, error.what()}; });
    app.on_problem([](const sluice::problem& error, const request&) {
        return response{std::to_string(static_cast<int>(error.code())).append(error.detail())};
    });
    app.get("/count", {.executor = "default"}, [] {
        return sluice::stream(
            [count = 0]() mutable {
                return ++count <= 3 ? std::optional{std::to_string(count)} : std::nullopt;
            },
            sluice::media::text);
    });
    app.get("/events", []() -> sluice::streamed_response {
        return sluice::event_stream(
            []() -> task<std::optional<sluice::event>> {
                const sluice::event made{.data = "ready", .id = "7", .type = "news", .retry = 2s};
                co_return made;
            },
            1h);
    });
    app.get("/file", [] { return sluice::file{"data/body.json"}; });
    app.get("/static/{path...}", sluice::static_files{"data"});

    sluice::test_client client{app};
    const response made = client.post("/new/5", "");
    CHECK(made.code() == status::created && made.header("Location") == "/items/1" && made.body() == "5");
    CHECK(client.post("/new/0", "").body() == "422too small");
    CHECK(client.del("/nothing").code() == status::no_content &&
          client.get("/absent").code() == status::not_found);
    CHECK(client.get("/throw/true").body() == "409sold out");
    const response failed = client.get("/throw/false");
    CHECK(failed.code() == status::internal_server_error && !has(failed.body(), "private"));
    CHECK(client.get("/count").body() == "123");
    const response events = client.send({.target = "/events", .most_pieces = 2});
    CHECK(events.header("Content-Type").value_or("").starts_with("text/event-stream"));
    for (const char* line : {"data: ready\n", "id: 7\n", "event: news\n", "retry: 2000\n"}) {
        CHECK(has(events.body(), line));
    }
    const response whole = client.get("/file");
    CHECK(whole.body() == "{\"from\":\"a file\"}\n" && whole.header("Last-Modified"));
    CHECK(client.get("/file", {{"If-None-Match", std::string{whole.header("ETag").value_or("")}}}).code() ==
          status::not_modified);
    const response part = client.get("/static/body.json", {{"Range", "bytes=2-5"}});
    CHECK(part.code() == status::partial_content && part.body() == "from");
    CHECK(client.get("/static/%2E%2E/check.hpp").code() == status::not_found);
}

void own_middleware() {
    sluice::app app{quiet()};
    const auto sign = [](const char* mark) {
        return sluice::middleware{[mark](request&, sluice::next rest) -> task<response> {
            response answer = co_await rest();
            answer.set_body(mark + std::string{answer.body()});
            co_return answer;
        }};
    };
    app.use(sign("1"));
    sluice::routes outer = app.group("/outer", {.executor = "default"}, sign("2"));
    sluice::routes inner = outer.group("/inner", [](request& req) -> std::optional<response> {
        if (req.header("X-Refuse")) {
            return status::forbidden;
        }
        req.attach(shop::language{"cy"});
        return std::nullopt;
    });
    inner.get("/heavy", [](sluice::attached<shop::language> spoken, const request& req) {
        return (*spoken).tag + (req.backend().empty() ? " light" : " heavy");
    });
    outer.get("/light", {.executor = ""}, [](const request& req) {
        return req.backend().empty() && req.find<shop::language>() == nullptr ? "light" : "?";
    });

    sluice::test_client client{app};
    CHECK(client.get("/outer/inner/heavy").body() == "12cy heavy" &&
          client.get("/outer/light").body() == "12light");
    CHECK(client.get("/outer/inner/heavy", {{"X-Refuse", "1"}}).code() == status::forbidden);
}

void guards() {
    sluice::app app{quiet()};
    const auto who = [](sluice::attached<sluice::principal> user) { return user->name; };
    app.group("/bearer", sluice::bearer_auth(
                             {.tokens = {{"billing", "t1"}},
                              .verify = [](const std::string& token) -> task<std::optional<std::string>> {
                                  std::optional<std::string> owner;
                                  if (token == "t2") {
                                      owner = "guest";
                                  }
                                  co_return owner;
                              },
                              .realm = "till"}))
        .get("/me", who);
    app.group("/basic", sluice::basic_auth({.users = {{"a", "b"}},
                                            .verify = [](const std::string& name, const std::string& password)
                                                -> task<bool> { co_return name == password; },
                                            .realm = "desk"}))
        .get("/me", who);
    app.group("/cors", sluice::cors({.origins = {"https://*.example"},
                                     .methods = {"PUT"},
                                     .headers = {"X-Extra"},
                                     .exposed_headers = {"X-Total"},
                                     .credentials = true,
                                     .max_age = 60s}))
        .put("/it", fine);
    app.group("/limited", sluice::rate_limit({.requests = 1,
                                              .per = 1h,
                                              .burst = 2,
                                              .key = [](const request& req) { return req.param("key"); },
                                              .max_clients = 1024}))
        .get("/{key}", fine);
    app.group("/proxied", sluice::trusted_proxies({.networks = {"127.0.0.0/8"},
                                                   .unix_socket = false,
                                                   .header = sluice::proxy_header::forwarded}))
        .get("/me", [](const request& req) { return req.client_address(); });
    CHECK_THROWS(sluice::config_error, sluice::trusted_proxies({.networks = {"nowhere"}}));

    sluice::test_client client{app};
    CHECK(client.get("/bearer/me", {{"Authorization", "Bearer t1"}}).body() == "billing");
    CHECK(client.get("/bearer/me", {{"Authorization", "Bearer t2"}}).body() == "guest");
    const response stranger = client.get("/bearer/me", {{"Authorization", "Bearer t3"}});
    CHECK(stranger.code() == status::unauthorized &&
          has(stranger.header("WWW-Authenticate").value_or(""), "till"));
    CHECK(client.get("/basic/me", {{"Authorization", "Basic YTpi"}}).body() == "a");  // a:b
    CHECK(client.get("/basic/me", {{"Authorization", "Basic Yzpj"}}).body() == "c");  // c:c
    CHECK(has(client.get("/basic/me").header("WWW-Authenticate").value_or(""), "desk"));

    const auto preflight = [&](const char* method) {
        return client.send(
            {.method = "OPTIONS",
             .target = "/cors/it",
             .headers = {{"Origin", "https://app.example"}, {"Access-Control-Request-Method", method}}});
    };
    CHECK(preflight("PUT").code() == status::no_content && preflight("DELETE").code() == status::forbidden);
    CHECK(preflight("PUT").header("Access-Control-Max-Age") == "60");
    const response shared = client.put("/cors/it", "", {{"Origin", "https://app.example"}});
    CHECK(shared.header("Access-Control-Allow-Origin") == "https://app.example" &&
          shared.header("Access-Control-Allow-Credentials") == "true" &&
          shared.header("Access-Control-Expose-Headers") == "X-Total");

    for (const char* target : {"/limited/a", "/limited/a", "/limited/b"}) {
        CHECK(client.get(target).code() == status::ok);
    }
    const response limited = client.get("/limited/a");
    CHECK(limited.code() == status::too_many_requests && limited.header("Retry-After"));
    CHECK(client.get("/proxied/me", {{"Forwarded", "for=192.0.2.7"}, {"X-Forwarded-For", "192.0.2.8"}})
              .body() == "192.0.2.7");
}

void tracing() {
    const std::string trace_id = "0123456789abcdef0123456789abcdef";
    std::string logged;
    {
        sluice::app app{quiet()};
        app.use(sluice::access_log({.format = sluice::access_log_format::json,
                                    .to = "",
                                    .write = [&](std::string_view line) { logged += line; },
                                    .max_queue_bytes = 4096}));
        app.use(sluice::request_id({.header = "X-Id", .accept_incoming = true}));
        app.use(sluice::traceparent({.accept_incoming = true}));
        app.get("/traced", [&](sluice::attached<sluice::correlation_id> id,
                               sluice::attached<sluice::trace_context> trace) {
            const auto copy = sluice::trace_context::from_bytes(trace->to_bytes());
            CHECK(id->text == "r-17" && copy.trace_id == trace_id && copy.parent_id == "00000000000000aa");
            CHECK(copy.span_id.size() == 16 && copy.flags == "01" && copy.state == "a=b");
            return copy.traceparent();
        });
        sluice::test_client client{app};
        const response answer =
            client.get("/traced", {{"X-Id", "r-17"},
                                   {"traceparent", "00-" + trace_id + "-00000000000000aa-01"},
                                   {"tracestate", "a=b"}});
        CHECK(answer.header("X-Id") == "r-17" && answer.header("traceparent") == answer.body());
    }
    const auto line = sluice::from_json<boost::json::object>(logged);
    CHECK(line.at("target") == "/traced" && line.at("status") == 200 && line.at("request_id") == "r-17");
}

void compressing(const char* coding, bool is_built) {
    const sluice::compression_options options{.codings = {coding}, .level = 1, .min_bytes = 100};
    CHECK(v1_0::throws<sluice::config_error>([&] { static_cast<void>(sluice::compression(options)); }) !=
          is_built);
    if (!is_built) {
        return;
    }
    sluice::app app{quiet()};
    app.use(sluice::compression(options));
    app.get("/{size}", [](sluice::path<"size", std::size_t> size) { return std::string(*size, 'a'); });
    sluice::test_client client{app};
    const response packed = client.get("/500", {{"Accept-Encoding", coding}});
    CHECK(packed.header("Content-Encoding") == coding && packed.body().size() < 500);
    CHECK(client.get("/3", {{"Accept-Encoding", coding}}).body() == "aaa");
}

}  // namespace

int main() {
    values();
    arguments();
    results();
    own_middleware();
    guards();
    tracing();
    compressing("gzip", HAS_ZLIB);
    compressing("br", HAS_BROTLI);
}
