#include <atomic>

#include "layered_app.hpp"

namespace sluice::testing {
namespace {

/// Lets a request in if `X-Size` is the size of its body.
middleware checking_size(std::uint64_t limit) {
    return [limit](request& req, next rest) -> task<response> {
        const std::string_view body = co_await rest.body(limit);
        if (req.header("X-Size") != std::to_string(body.size())) {
            co_return problem{status::unauthorized};
        }
        co_return co_await rest();
    };
}

TEST_CASE("middleware reads the body, and every kind of handler still gets it") {
    test_server server;
    server.use(checking_size(8_MiB));
    server.use(checking_size(4_MiB));
    const auto echo = [](const request& req) { return std::string{req.body()}; };
    server.post("/light", {.max_body = 8_MiB}, echo);
    server.post("/heavy", {.executor = "default", .max_body = 8_MiB}, echo);
    server.post("/pieces", {.max_body = 8_MiB}, [](body_stream pieces) -> task<std::string> {
        std::string all;
        while (const auto piece = co_await pieces.next()) {
            all += *piece;
        }
        co_return all;
    });
    http_client client = server.connect();
    for (const char* route : {"/light", "/heavy", "/pieces"}) {
        for (const std::size_t size : {0U, 5U, 3'000'000U}) {
            const std::string body(size, 'x');
            CHECK((client.post(route, body, "X-Size: " + std::to_string(size) + "\r\n").body == body));
        }
        CHECK(client.post(route, "forged", "X-Size: 5\r\n").status == 401);
    }
    CHECK(server.connect().post("/light", std::string(5_MiB, 'x'), "X-Size: 5242880\r\n").status == 413);
}

TEST_CASE("a body that is too long for middleware is refused, whether its length is given or not") {
    test_server server;
    server.use(checking_size(4));
    const http_response refusal =
        server.exchange(request_text("POST", "/echo", "Content-Length: 5\r\nExpect: 100-continue\r\n"));
    CHECK(refusal.status == 413);
    CHECK(refusal.mentions("middleware"));
    const std::string head = request_text("POST", "/echo", "Transfer-Encoding: chunked\r\nX-Size: 4\r\n");
    CHECK(server.exchange(head + "2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n").body == "abcd");
    CHECK(server.exchange(head + "2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n").status == 413);
}

TEST_CASE("middleware that waits for a body ends when its client leaves") {
    std::atomic<int> ended = 0;
    test_server server;
    server.use([&](const request&, response&) { ++ended; });
    server.use(checking_size(100));
    for (const bool resets : {true, false}) {
        const int before = ended;
        http_client client = server.connect();
        CHECK(client.exchange(request_text("POST", "/echo", "Content-Length: 5\r\nExpect: 100-continue\r\n"))
                  .status == 100);
        resets ? client.reset() : client.close();
        wait_until([&] { return ended == before + 1; });
    }
}

}  // namespace
}  // namespace sluice::testing
