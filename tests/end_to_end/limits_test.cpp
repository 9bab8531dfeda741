#include <atomic>

#include "server_support/test_server.hpp"
#include "support/lowered_limit.hpp"

namespace sluice::testing {
namespace {

std::string head_of_size(std::size_t size) {
    const std::size_t padding = size - request_text("GET", "/hello", "A: \r\n").size();
    return request_text("GET", "/hello", "A: " + std::string(padding, 'a') + "\r\n");
}

void expect_past_limit(test_server& server, const std::string& bytes, int code, std::string_view limit) {
    http_client client = server.connect();
    client.send(bytes);
    CHECK(expect_refusal(client, code).mentions(limit));
}

TEST_CASE("limits.header_bytes bounds each head, to the byte") {
    test_server server{{{"limits.header_bytes", 1024}}};
    http_client client = server.connect();
    CHECK(client.exchange(head_of_size(1024) + head_of_size(1024)).status == 200);
    CHECK(client.read().status == 200);
    expect_past_limit(server, head_of_size(1025), 431, "limits.header_bytes");
    expect_past_limit(server, "GET /" + std::string(1024, 'a'), 414, "limits.header_bytes");
    expect_past_limit(server, "GET /" + std::string(1024, '\xe9'), 414, "limits.header_bytes");
}

TEST_CASE("limits.header_bytes bounds chunk extensions and trailers") {
    test_server server{{{"limits.header_bytes", 1024}}};
    const std::string head = request_text("POST", "/echo", "Transfer-Encoding: chunked\r\n");
    expect_past_limit(server, head + "1;" + std::string(2000, 'a'), 400, "limits.header_bytes");
    expect_past_limit(server, head + "0\r\nA: " + std::string(2000, 'a'), 400, "limits.header_bytes");

    std::string small_chunks;
    for (int count = 0; count < 2000; ++count) {
        small_chunks += "1\r\na\r\n";
    }
    CHECK(server.exchange(head + small_chunks + "0\r\n\r\n").body.size() == 2000);
}

TEST_CASE("limits.header_count bounds the fields") {
    test_server server{{{"limits.header_count", 3}}};
    CHECK(server.connect().get("/hello", "A: 1\r\nB: 2\r\n").status == 200);
    expect_past_limit(server, request_text("GET", "/hello", "A: 1\r\nB: 2\r\nC: 3\r\n"), 431,
                      "limits.header_count");
}

TEST_CASE("limits.body_bytes refuses a body as soon as it is known to be too long") {
    test_server server{{{"limits.body_bytes", 4}}};
    const std::string chunked = request_text("POST", "/echo", "Transfer-Encoding: chunked\r\n");
    CHECK(server.connect().post("/echo", "1234").body == "1234");
    CHECK(server.exchange(chunked + "2\r\n12\r\n2\r\n34\r\n0\r\n\r\n").body == "1234");
    expect_past_limit(server, request_text("POST", "/echo", "Content-Length: 5\r\n"), 413,
                      "limits.body_bytes");
    expect_past_limit(server, chunked + "2\r\n12\r\n3\r\n345\r\n", 413, "limits.body_bytes");
}

TEST_CASE("a route's max_body takes the place of limits.body_bytes") {
    test_server server{{{"limits.body_bytes", 4}}};
    server.post("/more", {.max_body = 8}, [] {});
    server.post("/less", {.max_body = 1}, [] {});
    CHECK(server.connect().post("/more", "12345678").status == 204);
    expect_past_limit(server, request_text("POST", "/more", "", "123456789"), 413, "max_body");
    expect_past_limit(server, request_text("POST", "/less", "", "12"), 413, "max_body");
}

TEST_CASE("a client that sends all of an oversized upload can still read its one 413") {
    test_server server{{{"limits.body_bytes", 1'000'000}}, clock_kind::manual};
    expect_past_limit(server, request_text("POST", "/echo", "", std::string(8'000'000, 'a')), 413, "1000000");
}

TEST_CASE("a client that does not read is no longer read from, and loses nothing") {
    constexpr std::size_t more_than_sockets_hold = 100'000'000;
    test_server server;
    const std::string body(50'000, 'a');
    const std::string one_request = request_text("POST", "/echo", "", body);
    http_client client = server.connect();
    std::size_t sent = 0;
    const auto send_more = [&] {
        const std::size_t count =
            client.send_some(std::string_view{one_request}.substr(sent % one_request.size()));
        sent += count;
        return count > 0;
    };
    do {
        while (sent < more_than_sockets_hold && send_more()) {
        }
        REQUIRE(sent < more_than_sockets_hold);
        server.settle();
    } while (send_more());

    for (std::size_t count = sent / one_request.size(); count > 0; --count) {
        REQUIRE((client.read().body == body));
    }
    CHECK((client.exchange(one_request.substr(sent % one_request.size())).body == body));
}

TEST_CASE("small requests for large answers are served only as fast as the client reads") {
    std::atomic<int> served = 0;
    test_server server;
    server.get("/large", [&] {
        ++served;
        return std::string(1'000'000, 'x');
    });
    std::string requests;
    for (int count = 0; count < 64; ++count) {
        requests += request_text("GET", "/large");
    }
    http_client client = server.connect();
    client.send(requests);
    server.settle();
    CHECK(served < 32);
    for (int count = 0; count < 64; ++count) {
        REQUIRE(client.read().body.size() == 1'000'000);
    }
}

TEST_CASE("running out of descriptors pauses accepting for a while" *
          doctest::skip{sanitizer_needs_descriptors}) {
    test_server server{{}, clock_kind::manual};
    http_client established = server.connect();
    const auto turn_the_loop = [&] {
        for (int turn = 0; turn < 20; ++turn) {
            CHECK(established.get("/hello").status == 200);
        }
    };
    turn_the_loop();

    http_client late;
    {
        const descriptor_shortage shortage;
        late.connect(server.port());
        late.send(request_text("GET", "/hello"));
        turn_the_loop();
    }
    // A server that kept trying would get through now.
    turn_the_loop();
    CHECK(late.is_quiet());
    CHECK(server.logged.count("Too many open files") == 1);

    server.clock.advance(2s);
    CHECK(late.read().body == "hello");
}

}  // namespace
}  // namespace sluice::testing
