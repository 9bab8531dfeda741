// A whole program, with the umbrella header alone. The tests of stored data start it with their own flags.

#include <sluice/sluice.hpp>

#include "check.hpp"

// A job names the types of its attached values, so these names are part of the stored bytes.
namespace shop {

struct tenant {
    std::string name;

    std::string to_bytes() const { return name; }
    static tenant from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

struct cannot_travel {};

}  // namespace shop

namespace {

using namespace std::chrono_literals;

/// A line for each thing that the handler can see, and then the body.
sluice::response report(const sluice::request& req) {
    std::string seen;
    const auto note = [&](std::string_view name, std::string_view value) {
        seen.append(name).append(": ").append(value).append("\n");
    };
    note("method", req.method());
    note("target", req.target());
    note("pattern", req.pattern());
    note("id", std::to_string(req.param<int>("id")));
    note("rest", req.param("rest"));
    note("query", req.query("note").value_or("none"));
    note("cookie", req.cookie("session").value_or("none"));
    note("address", req.client_address());
    note("subject", req.client_subject());
    for (const sluice::field& each : req.headers()) {
        note("field " + std::string{each.name}, each.value);
    }
    note("request id", sluice::attached<sluice::correlation_id>::from_request(req)->text);
    note("principal", sluice::attached<sluice::principal>::from_request(req)->name);
    note("tenant", sluice::attached<shop::tenant>::from_request(req)->name);
    const auto trace = sluice::attached<sluice::trace_context>::from_request(req);
    note("trace", trace->traceparent() + ' ' + trace->parent_id + ' ' + trace->state);
    const bool throws =
        v1_0::throws<std::exception>([&] { static_cast<void>(req.find<shop::cannot_travel>()); });
    note("left behind", throws ? "throws" : "does not throw");
    return sluice::response{seen.append(req.body()), sluice::media::binary}
        .set_status(sluice::status::created)
        .add_header("X-Twice", "one")
        .add_header("X-Twice", "two");
}

}  // namespace

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv, {{"shop.name", "from code"}})};
    const std::string name = app.settings().section("shop").require("name");
    app.on_start([&] {
        CHECK(!app.settings().is_worker() && app.settings().requested() == sluice::settings::command::serve);
        app.log().info(name + " is at " + app.url());
    });

    app.use(sluice::request_id());
    app.use(sluice::traceparent());
    sluice::routes orders =
        app.group("/orders", {.executor = "default"}, sluice::bearer_auth({.tokens = {{"billing", "t1"}}}),
                  [](sluice::request& req) {
                      req.attach(shop::tenant{"north"});
                      req.attach(shop::cannot_travel{});
                  });
    orders.route("POST, PUT", "/{id}/{rest...}", {.priority = sluice::priority::high, .deadline = 1h},
                 [&](const sluice::request& req) {
                     app.log().info("taking an order");
                     return report(req);
                 });
    app.get("/gone", {.executor = "default"},
            [] { return sluice::response{sluice::status::gone}.set_header("Connection", "close"); });
    return app.run();
}
