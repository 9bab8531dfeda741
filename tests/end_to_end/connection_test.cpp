#include <filesystem>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// The other end of the client's connection, which is in this process too.
int server_side_of(const http_client& client) {
    const auto port_by = [](auto query, int descriptor) {
        sockaddr_in address{};
        socklen_t size = sizeof address;
        return query(descriptor, reinterpret_cast<sockaddr*>(&address), &size) == 0 ? address.sin_port : 0;
    };
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        const int descriptor = std::stoi(entry.path().filename());
        if (port_by(getpeername, descriptor) == port_by(getsockname, client.descriptor())) {
            return descriptor;
        }
    }
    return -1;
}

TEST_CASE("a connection serves one request after another") {
    test_server server;
    http_client client = server.connect();
    for (const std::string word : {"one", "two", "three"}) {
        const http_response answer = client.get("/say/" + word);
        CHECK(answer.status == 200);
        CHECK(answer.body == word);
        CHECK(answer.header("Content-Type") == "text/plain; charset=utf-8");
        CHECK(answer.header("Date").size() == "Sun, 06 Nov 1994 08:49:37 GMT"sv.size());
        CHECK(answer.header("Server") == "sluice");
        CHECK(answer.header("Connection") == "");
    }
}

TEST_CASE("what follows a request that ends the connection is neither served nor refused") {
    test_server server;
    for (const std::string close : {"close", "Close", "close\t", "TE, close"}) {
        for (const std::string& after : {request_text("GET", "/hello"), "\1rubbish\r\n\r\n"s}) {
            CAPTURE(close);
            http_client client = server.connect();
            const http_response answer =
                client.exchange(request_text("GET", "/say/last", "Connection: " + close + "\r\n") + after);
            CHECK(answer.body == "last");
            CHECK(answer.header("Connection") == "close");
            CHECK(client.closed_by_server());
        }
    }
}

TEST_CASE("a handler can end the connection") {
    test_server server;
    server.get("/bye", [] { return response{"bye"}.set_header("Connection", "close"); });
    http_client client = server.connect();
    client.send(request_text("GET", "/bye") + request_text("GET", "/hello"));
    CHECK(client.read().header("Connection") == "close");
    CHECK(client.closed_by_server());
}

TEST_CASE("HTTP/1.0 is closed after one answer, unless it asks for keep-alive") {
    test_server server;
    http_client client = server.connect();
    const http_response kept = client.exchange("GET /hello HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n");
    CHECK(kept.header("Connection") == "keep-alive");
    CHECK(kept.header("Content-Length") == "5");

    const http_response last = client.exchange("GET /hello HTTP/1.0\r\n\r\n");
    CHECK(last.body == "hello");
    CHECK(last.header("Transfer-Encoding") == "");
    CHECK(client.closed_by_server());
}

TEST_CASE("HEAD gets GET's length and no body, and the next GET has its body") {
    test_server server;
    server.get("/heavy", {.executor = "default"}, [] { return "heavy"; });
    http_client client = server.connect();
    for (const std::string target : {"/hello", "/heavy", "/missing"}) {
        CAPTURE(target);
        client.send(request_text("HEAD", target) + request_text("GET", target));
        const http_response head = client.read_head();
        const http_response full = client.read();
        CHECK(head.status == full.status);
        CHECK_FALSE(full.body.empty());
        CHECK(head.header("Content-Length") == std::to_string(full.body.size()));
    }
}

TEST_CASE("a status that has no body is sent without one") {
    test_server server;
    server.get("/status/{code}", [](const request& req) {
        return response{"body"}.set_status(status{req.param<std::uint16_t>("code")});
    });
    http_client client = server.connect();
    CHECK(client.get("/status/204").header("Content-Length") == "");
    CHECK(client.get("/status/304").status == 304);
    CHECK(client.get("/status/205").body == "");
    CHECK(client.get("/status/418").body == "body");
}

TEST_CASE("a thousand pipelined requests are answered in order") {
    test_server server;
    std::string requests;
    for (int number = 0; number < 1000; ++number) {
        requests += request_text("GET", "/say/" + std::to_string(number));
    }
    http_client client = server.connect();
    client.send(requests);
    for (int number = 0; number < 1000; ++number) {
        REQUIRE(client.read().body == std::to_string(number));
    }
}

TEST_CASE("the answers do not depend on where packets divide the requests") {
    test_server server;
    server.post("/heavy/{text}", {.executor = "default"},
                [](const request& req) { return req.param("text").append(req.body()); });
    const std::string requests = request_text("POST", "/heavy/tw", "", "o") +
                                 request_text("POST", "/echo", "Transfer-Encoding: chunked\r\n") +
                                 "3\r\nsix\r\n0\r\n\r\n" + request_text("GET", "/fields", "A: bc\r\n");
    http_client client = server.connect();
    for (std::size_t cut = 1; cut < requests.size(); ++cut) {
        CAPTURE(cut);
        client.send(requests.substr(0, cut));
        server.settle();
        client.send(requests.substr(cut));
        REQUIRE(client.read().body == "two");
        REQUIRE(client.read().body == "six");
        REQUIRE(client.read().body == "Host=localhost;A=bc;");
    }
}

TEST_CASE("an upgrade that is declined leaves an ordinary connection") {
    test_server server;
    const std::string upgrade = "Connection: Upgrade\r\nUpgrade: h2c\r\n";
    http_client client = server.connect();
    client.send(request_text("GET", "/say/one", upgrade) + request_text("POST", "/echo", upgrade, "two") +
                request_text("GET", "/say/three"));
    for (const std::string word : {"one", "two", "three"}) {
        CHECK(client.read().body == word);
    }
}

TEST_CASE("a client that half-closes still gets the answers of light routes") {
    test_server server;
    http_client client = server.connect();
    client.send(request_text("GET", "/bytes/8000000") + request_text("GET", "/hello"));
    client.half_close();
    CHECK(client.read().body.size() == 8'000'000);
    CHECK(client.read().body == "hello");
    CHECK(client.closed_by_server());
}

TEST_CASE("a client that goes away at any point harms no other") {
    test_server server;
    http_client bystander = server.connect();
    const std::string requests =
        request_text("POST", "/echo", "", "body") + request_text("GET", "/bytes/8000000");
    for (const std::size_t sent : {0UL, 10UL, requests.find("dy"), requests.size()}) {
        for (const bool resets : {false, true}) {
            http_client client = server.connect();
            client.send(requests.substr(0, sent));
            server.settle();
            resets ? client.reset() : client.close();
            CHECK(bystander.get("/hello").body == "hello");
        }
    }
}

TEST_CASE("answers are not held back by Nagle's algorithm") {
    test_server server;
    http_client client = server.connect();
    client.get("/hello");
    int no_delay = 0;
    socklen_t size = sizeof no_delay;
    REQUIRE(getsockopt(server_side_of(client), IPPROTO_TCP, TCP_NODELAY, &no_delay, &size) == 0);
    CHECK(no_delay != 0);
}

}  // namespace
}  // namespace sluice::testing
