// A route of each kind that the OpenAPI page can try, for test_openapi.py.

#include <sluice/sluice.hpp>

namespace {

using namespace sluice;

constexpr const char* markup = "<img src=x onerror=alert(1)>";

enum class colour { red, green };
BOOST_DESCRIBE_ENUM(colour, red, green)

struct item {
    std::string name;
    std::uint64_t serial = 18'446'744'073'709'551'615U;
    colour paint = colour::green;
    std::chrono::year_month_day made{};
    std::vector<item> parts;
};
BOOST_DESCRIBE_STRUCT(item, (), (name, serial, paint, made, parts))

void describe_schema(schema<item>& s) {
    s.description(markup).require(&item::name, &item::made);
    s.member(&item::name).length(1, 20).example("<b>lamp</b>");
}

struct filter {
    std::vector<colour> paint;
    int limit = 20;
};
BOOST_DESCRIBE_STRUCT(filter, (), (paint, limit))

void describe_schema(schema<filter>& s) {
    s.require().member(&filter::limit).range(1, 100);
}

struct note {
    std::string title;
};
BOOST_DESCRIBE_STRUCT(note, (), (title))

middleware describing(middleware::describer describe) {
    return {[](request&) {}, std::move(describe)};
}

std::string echo(const request& req) {
    std::string text = std::string{req.target()} + '\n';
    for (const auto& [name, value] : req.headers()) {
        text.append(name).append(": ").append(value) += '\n';
    }
    return text.append(req.body());
}

void add_inputs(app& served) {
    served.post("/items", {.summary = markup, .tags = {markup}, .description = markup},
                [](json<item> given) { return *std::move(given); });
    served
        .group("", describing([](route_description& route) {
                   route.parameters.push_back({"theme", "cookie", false});
               }))
        .get("/shelves/{shelf}",
             [](const request& req, const query<filter>&, const header<"X-Note">&) { return echo(req); });
    served.get("/files/{path...}", [](const request& req) { return "path=" + req.param("path"); });
    served.post("/notes", [](const form<note>& given) {
        std::string text = "title=" + given->title;
        for (const upload& each : given.files()) {
            text.append(" ").append(each.filename()).append("=").append(each.bytes());
        }
        return text;
    });
    served.post("/uploads", [](const upload& given) {
        return response{given.bytes()}.set_header("Content-Type", given.content_type());
    });
    served.put("/echo", echo);
}

void add_guarded(app& served) {
    const auto name = [](attached<principal> who) { return "Hello, " + who->name; };
    served.group("", bearer_auth({.tokens = {{"ann", "t0ken"}}})).get("/bearer", name);
    served.group("", basic_auth({.users = {{"bob", "pässword"}}})).get("/basic", name);
    served
        .group("", describing([](route_description& route) {
                   route.security["in_header"] = R"({"type":"apiKey","in":"header","name":"X-Key"})";
                   route.security["in_query"] = R"({"type":"apiKey","in":"query","name":"key"})";
               }))
        .get("/keys", echo);
}

}  // namespace

int main(int argc, char** argv) {
    topic<event> news;
    app served{settings::from_command_line(argc, argv)};
    add_inputs(served);
    add_guarded(served);
    served.get("/events", [&] {
        return event_stream(
            [is_first = true, feed = news.subscribe()]() mutable -> task<std::optional<event>> {
                if (std::exchange(is_first, false)) {
                    const event greeting{.data = "first"};
                    co_return greeting;
                }
                co_return co_await feed.next();
            });
    });
    served.post("/events", [&] { news.publish({.data = "second"}); });
    served.get("/download", [] {
        return response{std::string{"\0\1\xff", 3}, media::binary}.set_header(
            "Content-Disposition", "attachment; filename*=UTF-8''gr%C3%BC%C3%9Fe.bin");
    });

    const options own = served.settings().section("page");
    served.serve_openapi({.title = markup,
                          .description = markup,
                          .servers = {"/elsewhere"},
                          .page = "/help/api",
                          .page_assets = own.get("assets", ""),
                          .page_folder = own.get("folder", "")});
    return served.run();
}
