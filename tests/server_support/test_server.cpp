#include "server_support/test_server.hpp"

#include <cstdlib>

namespace sluice::testing {

settings test_settings(overrides changes) {
    settings result{{"server.port", 0}, {"server.io_threads", 1}, {"executors.default.threads", 2}};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no test here changes the environment
    if (const char* const transport = std::getenv("SLUICE_TEST_TRANSPORT")) {
        result.set("server.transport", transport);
    }
    for (const auto& [key, value] : changes) {
        result.set(key, value);
    }
    return result;
}

test_server::test_server(std::in_place_t, sluice::settings whole, clock_kind kind)
    : app{std::move(whole),
          {.log = logged.logger(), .clock = kind == clock_kind::manual ? &clock : nullptr}} {
    get("/hello", [] { return "hello"; });
    get("/say/{text}", [](const request& req) { return req.param("text"); });
    get("/bytes/{count}",
        [](const request& req) { return std::string(req.param<std::size_t>("count"), 'x'); });
    route("POST, PUT, DELETE", "/echo", [](const request& req) { return req.body(); });
    route("GET, POST", "/fields", [](const request& req) {
        std::string text;
        for (const auto& [name, value] : req.headers()) {
            text.append(name).append("=").append(value).append(";");
        }
        return text;
    });
}

test_server::~test_server() {
    for (gate& each : gates_) {
        each.open();
    }
}

http_client test_server::connect() {
    if (port() == 0) {
        start();
    }
    return http_client{port()};
}

http_response test_server::exchange(std::string_view bytes) {
    return connect().exchange(bytes);
}

http_response test_server::fetch(std::string_view target) {
    return connect().get(target);
}

http_client test_server::begin(std::string_view target, std::string_view method, std::string_view body) {
    http_client client = connect();
    client.send(request_text(method, target, {}, body));
    settle();
    return client;
}

void test_server::settle() {
    // Each round trip is a turn of the loop. Others may need one to be accepted, one to be read and one to
    // be written to, and the events of one turn come in any order.
    http_client probe = connect();
    for (int turn = 0; turn < 4; ++turn) {
        probe.get("/hello");
    }
}

void test_server::advance(async::duration by) {
    settle();
    clock.advance(by);
    settle();
}

double test_server::metric(const std::string& series) {
    const std::string text = metrics().to_text();
    const std::size_t line = text.find('\n' + series + ' ');
    return line == std::string::npos ? -1 : std::stod(text.substr(line + series.size() + 2));
}

double test_server::jobs(const std::string& outcome) {
    return metric(R"(sluice_executor_jobs_total{executor="default",outcome=")" + outcome + "\"}");
}

http_response expect_refusal(http_client& client, int status) {
    http_response answer = client.read();
    CHECK(answer.status == status);
    CHECK(answer.header("Content-Type") == "application/problem+json");
    REQUIRE(answer.header("Connection") == "close");
    CHECK(client.closed_by_server());
    return answer;
}

void expect_busy(const http_response& answer, std::string_view limit) {
    CAPTURE(answer.body);
    CHECK(answer.status == 503);
    CHECK(std::stoi(answer.header("Retry-After")) >= 1);
    CHECK_FALSE(answer.header("Refusal-Reason").empty());
    CHECK(answer.mentions(limit));
}

}  // namespace sluice::testing
