#include <sluice/server/boost_json.hpp>

#include "routes.hpp"

namespace reference {
namespace {

using sluice::request;
using sluice::response;

struct greeting {
    std::string message;
};
BOOST_DESCRIBE_STRUCT(greeting, (), (message))

struct user {
    std::int64_t id;
};
BOOST_DESCRIBE_STRUCT(user, (), (id))

struct order_line {
    std::string sku;
    std::string title;
    int quantity;
    double price;
    bool gift;
    std::vector<std::string> tags;
};
BOOST_DESCRIBE_STRUCT(order_line, (), (sku, title, quantity, price, gift, tags))

struct order {
    std::int64_t id;
    std::string customer;
    std::vector<order_line> lines;
};
BOOST_DESCRIBE_STRUCT(order, (), (id, customer, lines))

user find_user(sluice::path<"id", std::int64_t> id) {
    return {*id};
}

}  // namespace

void add_light_routes(sluice::app& app) {
    app.get("/plaintext", [] { return "Hello, World!"; });
    app.get("/json", [] { return greeting{"Hello, World!"}; });
    app.post("/json/echo", [](sluice::json<boost::json::value> document) { return document; });

    app.get("/users/{id}", find_user);
    app.group("/layered", sluice::request_id(), sluice::cors({.origins = {"https://app.example"}}),
              sluice::rate_limit({.requests = 1'000'000'000}),
              sluice::bearer_auth({.tokens = {{"reference", "reference-token"}}}))
        .get("/users/{id}", find_user);
    app.post("/orders", [](sluice::json<order> placed) { return placed; });
    app.route("POST, PUT", "/echo", {.decode_body = true},
              [](const request& req) { return response{req.body(), sluice::media::binary}; });
    app.get("/status/{code}", [](const request& req) {
        return response{"status"}.set_status(sluice::status{req.param<std::uint16_t>("code")});
    });
    app.get("/header", [](const request& req) {
        return response{}.set_header("X-Value", req.query("value").value_or(""));
    });
    app.get("/bytes/{n}", [](const request& req) { return std::string(req.param<std::uint32_t>("n"), 'x'); });
    app.get("/async/sleep", [](const request& req) -> sluice::task<std::string> {
        const std::chrono::milliseconds delay{req.query<std::uint32_t>("ms").value_or(0)};
        co_await sluice::sleep_for(delay);
        co_return "slept";
    });
    app.get("/throw", [] { throw std::runtime_error{"secret detail"}; });
}

}  // namespace reference
