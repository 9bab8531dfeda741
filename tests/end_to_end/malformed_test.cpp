#include <vector>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

/// Each input is refused after the good request before it is answered, and another connection goes on.
void expect_each_refused(int code, const std::vector<std::string>& inputs) {
    test_server server;
    http_client bystander = server.connect();
    for (const std::string& input : inputs) {
        CAPTURE(input);
        http_client client = server.connect();
        CHECK(client.exchange(request_text("GET", "/hello") + input + request_text("GET", "/hello")).status ==
              200);
        expect_refusal(client, code);
        CHECK(bystander.get("/hello").status == 200);
    }
}

std::string echo_with(std::string_view fields, std::string_view rest = {}) {
    return request_text("POST", "/echo", fields).append(rest);
}

std::string echo_chunks(std::string_view chunks) {
    return echo_with("Transfer-Encoding: chunked\r\n", chunks);
}

TEST_CASE("a malformed request line gets 400") {
    expect_each_refused(400, {
                                 "GET /hello\r\n\r\n",
                                 "GET /hello\r\nHost: a\r\n\r\n",
                                 "GET /hello RTSP/1.0\r\nHost: a\r\n\r\n",
                                 "SOURCE /hello ICE/1.0\r\nHost: a\r\n\r\n",
                                 "GET /hello HTTP/1.1 \r\nHost: a\r\n\r\n",
                                 "\x16\x03\x01\x02\x05",
                                 request_text("GET", "hello"),
                                 request_text("GET", "/a b"),
                                 request_text("GET", "/a\tb"),
                                 request_text("GET", "/a\fb"),
                                 request_text("GET", "/a\0b"sv),
                             });
}

TEST_CASE("another major version gets 505") {
    expect_each_refused(505, {"GET /hello HTTP/2.0\r\nHost: a\r\n\r\n", "GET /hello HTTP/0.9\r\n\r\n"});
}

TEST_CASE("an unknown method gets 501") {
    expect_each_refused(
        501, {request_text("BREW", "/hello"), request_text("get", "/hello"), request_text("GETS", "/hello"),
              request_text("GE", "/hello"), request_text("CONNECT", "localhost:1")});
}

TEST_CASE("HTTP/1.1 needs one valid Host") {
    expect_each_refused(400, {
                                 "GET /hello HTTP/1.1\r\n\r\n",
                                 "GET /hello HTTP/1.1\r\nHost: a\r\nhost: a\r\n\r\n",
                                 "GET /hello HTTP/1.1\r\nHost: a b\r\n\r\n",
                                 "GET /hello HTTP/1.1\r\nHost: a/b\r\n\r\n",
                                 "GET /hello HTTP/1.1\r\nHost: user@a\r\n\r\n",
                             });
    CHECK(test_server{}.exchange("GET /hello HTTP/1.1\r\nhOST: [::1]:80\r\n\r\n").status == 200);
}

TEST_CASE("a malformed header field gets 400") {
    expect_each_refused(400, {
                                 echo_with(": x\r\n"),
                                 echo_with("A: \r\n: x\r\n"),
                                 "GET /hello HTTP/1.0\r\n: x\r\n\r\n",
                                 "GET /hello HTTP/1.0\r\n:\r\n\r\n",
                                 echo_with("A : x\r\n"),
                                 echo_with("A B: x\r\n"),
                                 echo_with("A\r\n"),
                                 echo_with("A: x\ry\r\n"),
                                 echo_with("A: x\nB: y\r\n"),
                                 echo_with("A: x\0y\r\n"sv),
                                 echo_with("A: x\r\n y\r\n"),
                                 echo_with("A:\r\n y\r\n"),
                                 echo_with("A:\rxB: y\r\n"),
                                 "GET /hello HTTP/1.1\r\nHost: a\r\n\rx",
                             });
}

TEST_CASE("a length that is in doubt gets 400") {
    expect_each_refused(400,
                        {
                            echo_with("Content-Length: 1\r\nContent-Length: 2\r\n", "ab"),
                            echo_with("Content-Length: 2, 2\r\n", "ab"),
                            echo_with("Content-Length: -2\r\n", "ab"),
                            echo_with("Content-Length: +2\r\n", "ab"),
                            echo_with("Content-Length: 0x2\r\n", "ab"),
                            echo_with("Content-Length:\r\n"),
                            echo_with("Content-Length: 18446744073709551618\r\n", "ab"),
                            echo_with("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"),
                            echo_with("Transfer-Encoding: chunked\r\nContent-Length: 5\r\n", "0\r\n\r\n"),
                        });
}

TEST_CASE("any Transfer-Encoding but a single chunked in HTTP/1.1 gets 400") {
    expect_each_refused(
        400,
        {
            echo_with("Transfer-Encoding: pickle, chunked\r\n", "0\r\n\r\n"),
            echo_with("Transfer-Encoding: chunked, chunked\r\n", "0\r\n\r\n"),
            echo_with("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"),
            echo_with("Transfer-Encoding: identity\r\n"),
            echo_with("Transfer-Encoding:\r\n"),
            "POST /echo HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        });
}

TEST_CASE("a malformed chunk gets 400") {
    expect_each_refused(400, {
                                 echo_chunks("z\r\n"),
                                 echo_chunks("\r\n"),
                                 echo_chunks("10000000000000001\r\na\r\n0\r\n\r\n"),
                                 echo_chunks("1\rxa\r\n0\r\n\r\n"),
                                 echo_chunks("1\r\naxx0\r\n\r\n"),
                                 echo_chunks("1\r\na\r\n0\r\nA B: c\r\n\r\n"),
                             });
}

TEST_CASE("spaces and tabs around a field value are not part of it") {
    CHECK(test_server{}.exchange(request_text("GET", "/fields", "A: \t x  y \t \r\nB:\r\nC:z\r\n")).body ==
          "Host=localhost;A=x  y;B=;C=z;");
}

TEST_CASE("an empty line before a request is ignored") {
    test_server server;
    http_client client = server.connect();
    CHECK(client.exchange(request_text("POST", "/echo", "", "a") + "\r\n").body == "a");
    CHECK(client.get("/hello").body == "hello");
}

}  // namespace
}  // namespace sluice::testing
