#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

const std::string chunked_echo = request_text("POST", "/echo", "Transfer-Encoding: chunked\r\n");

/// No stretch of it is like another, so bytes that are out of place show.
std::string counting_text(std::size_t size) {
    std::string text;
    while (text.size() < size) {
        text += std::to_string(text.size());
    }
    return text.substr(0, size);
}

std::string head_expecting_continue(std::string_view target, std::size_t length) {
    return request_text("POST", target,
                        "Expect: 100-continue\r\nContent-Length: " + std::to_string(length) + "\r\n");
}

TEST_CASE("a body of any size arrives whole") {
    test_server server;
    http_client client = server.connect();
    for (const std::size_t size : {1UL, 4096UL, 65'537UL, 5'000'000UL}) {
        const std::string body = counting_text(size);
        CHECK((client.post("/echo", body).body == body));
    }
    CHECK(client.post("/echo", "\0\r\n\r\n\xff"sv).body == "\0\r\n\r\n\xff"s);
}

TEST_CASE("a request without a length has no body") {
    test_server server;
    http_client client = server.connect();
    CHECK(client.exchange(request_text("POST", "/echo")).header("Content-Length") == "0");
    CHECK(client.exchange(request_text("DELETE", "/echo") + request_text("GET", "/hello")).body == "");
    CHECK(client.read().body == "hello");
}

TEST_CASE("a chunked body is joined") {
    test_server server;
    http_client client = server.connect();
    CHECK(client.exchange(chunked_echo + "2\r\nab\r\n00A;x=1\r\n0123456789\r\n0\r\n\r\n").body ==
          "ab0123456789");
    CHECK(client.exchange(chunked_echo + "0\r\n\r\n").body == "");
}

TEST_CASE("trailers are not header fields, and do not end the connection") {
    test_server server;
    http_client client = server.connect();
    const http_response answer =
        client.exchange(request_text("POST", "/fields", "Transfer-Encoding: chunked\r\n") +
                        "1\r\na\r\n0\r\nRole: admin\r\nConnection: close\r\n\r\n");
    CHECK(answer.body == "Host=localhost;Transfer-Encoding=chunked;");
    CHECK(client.get("/hello").body == "hello");
}

TEST_CASE("a body that the client cuts short never reaches the handler") {
    test_server server;
    server.post("/store", [&] { server.log().warn("stored"); });
    http_client client = server.connect();
    client.send(request_text("POST", "/store", "Content-Length: 10\r\n") + "12345");
    client.half_close();
    CHECK_FALSE(client.read_to_end().starts_with("HTTP/1.1 2"));
    CHECK(server.logged.count("stored") == 0);
}

TEST_CASE("the body of a request that is refused early is not read as a request") {
    test_server server;
    for (const auto& [target, code] : {std::pair{"/missing", 404}, {"/hello", 405}}) {
        http_client client = server.connect();
        const http_response answer =
            client.exchange(request_text("POST", target, "", request_text("GET", "/say/body")) +
                            request_text("GET", "/say/next"));
        CHECK(answer.status == code);
        if (answer.header("Connection") == "close") {
            CHECK(client.closed_by_server());
        } else {
            CHECK(client.read().body == "next");
        }
    }
}

TEST_CASE("Expect: 100-continue gets 100 before the body is sent") {
    test_server server;
    const std::string body = counting_text(2'000'000);
    http_client client = server.connect();
    REQUIRE(client.exchange(head_expecting_continue("/echo", body.size())).status == 100);
    CHECK((client.exchange(body).body == body));
    CHECK(client.get("/hello").status == 200);
}

TEST_CASE("100 Continue waits for the answers before it") {
    test_server server;
    gate& work = server.make_gate();
    server.get("/slow", {.executor = "default"}, work.task());
    http_client client = server.connect();
    client.send(request_text("GET", "/slow") + head_expecting_continue("/echo", 2));
    server.settle();
    CHECK(client.is_quiet());
    work.open();
    CHECK(client.read().status == 204);
    CHECK(client.read().status == 100);
    CHECK(client.exchange("ok").body == "ok");
}

TEST_CASE("Expect: 100-continue gets no 100 if the request will be refused") {
    test_server server{{{"limits.body_bytes", 1000}}};
    for (const auto& [target, code] : {std::pair{"/echo", 413}, {"/missing", 404}, {"/hello", 405}}) {
        http_client client = server.connect();
        client.send(head_expecting_continue(target, code == 413 ? 1001 : 10));
        expect_refusal(client, code);
    }
}

TEST_CASE("HTTP/1.0 never gets 100 Continue") {
    test_server server;
    http_client client = server.connect();
    client.send("POST /echo HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
    server.settle();
    CHECK(client.exchange("ok").status == 200);
}

}  // namespace
}  // namespace sluice::testing
