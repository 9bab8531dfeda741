#include "calling_server.hpp"

namespace sluice::testing {
namespace {

/// The server's end of one HTTP/2 connection, frame by frame.
class scripted_http2 {
public:
    enum frame_type : std::uint8_t { data = 0, headers = 1, reset = 3, settings = 4, goaway = 7 };
    static constexpr std::uint8_t ends_stream = 1;
    static constexpr std::uint8_t ends_headers = 4;
    static constexpr std::uint32_t refused_stream = 7;

    explicit scripted_http2(const scripted_upstream& remote, const std::string& own_settings = {})
        : wire{remote.accept()} {
        REQUIRE(wire.read_bytes(24).starts_with("PRI * HTTP/2.0"));
        send(settings, 0, 0, own_settings);
    }

    static std::string number(std::size_t value, int bytes = 4) {
        return bytes == 0 ? "" : number(value >> 8U, bytes - 1) + static_cast<char>(value & 0xFFU);
    }

    void send(frame_type type, std::uint8_t flags, std::uint32_t stream, const std::string& payload = {}) {
        wire.send(number(payload.size(), 3) + number(type, 1) + number(flags, 1) + number(stream) + payload);
    }

    /// Skips to the next frame of that type, and gives its stream.
    std::uint32_t await(frame_type wanted) {
        for (;;) {
            const std::string head = wire.read_bytes(9);
            const auto at = [&head](std::size_t index) -> std::uint32_t {
                return static_cast<std::uint8_t>(head[index]);
            };
            wire.read_bytes(at(0) << 16U | at(1) << 8U | at(2));
            if (at(3) == wanted) {
                return at(7) << 8U | at(8);
            }
        }
    }

    void answer(std::uint32_t stream, const std::string& body) {
        send(headers, ends_headers, stream, "\x88");  // The status 200.
        send(data, ends_stream, stream, body);
    }

    http_client wire;
};

/// A POST on a connection that has carried a call before.
struct second_http2_call {
    second_http2_call() {
        caller.answer(caller.await(scripted_http2::headers), "first");
        CHECK(client.read().body == "first");
        client.send(request_text("POST", "/call/a", "", "body"));
        stream = caller.await(scripted_http2::data);
    }

    void expect_on_new_connection() {
        scripted_http2 fresh{remote};
        fresh.answer(fresh.await(scripted_http2::headers), "again");
        CHECK(client.read().body == "again");
    }

    scripted_upstream remote;
    calling_server server{remote.url(),
                          {{"upstreams.other.http_version", "2"}, {"upstreams.other.retries", 0}}};
    http_client client = server.begin("/call/a");
    scripted_http2 caller{remote};
    std::uint32_t stream = 0;
};

TEST_CASE_FIXTURE(second_http2_call, "a POST is sent again on proof that it was not processed") {
    SUBCASE("its stream is refused") {
        caller.send(scripted_http2::reset, 0, stream, scripted_http2::number(scripted_http2::refused_stream));
        caller.answer(caller.await(scripted_http2::data), "again");
        CHECK(client.read().body == "again");
    }
    SUBCASE("a GOAWAY names an earlier stream") {
        caller.send(scripted_http2::goaway, 0, 0,
                    scripted_http2::number(stream - 2) + scripted_http2::number(0));
        expect_on_new_connection();
    }
}

TEST_CASE_FIXTURE(second_http2_call, "a POST that may have been processed is never sent again") {
    SUBCASE("the connection drops") {
        caller.wire.close();
    }
    SUBCASE("a GOAWAY includes it, and then the connection drops") {
        caller.send(scripted_http2::goaway, 0, 0, scripted_http2::number(stream) + scripted_http2::number(0));
        caller.wire.half_close();
    }
    SUBCASE("its stream is reset for another reason") {
        caller.send(scripted_http2::reset, 0, stream, scripted_http2::number(0));
    }
    CHECK(client.read().status == 502);
    CHECK(server.attempts("broken") == 1);
    CHECK_FALSE(remote.has_caller());
}

TEST_CASE_FIXTURE(second_http2_call, "a stream that is always refused is given up") {
    for (int count = 0; count < 5; ++count) {
        caller.send(scripted_http2::reset, 0, stream, scripted_http2::number(scripted_http2::refused_stream));
        stream = caller.await(scripted_http2::data);
    }
    caller.send(scripted_http2::reset, 0, stream, scripted_http2::number(scripted_http2::refused_stream));
    CHECK(client.read().status == 502);
    CHECK(server.attempts("unreachable") == 1);
}

TEST_CASE_FIXTURE(second_http2_call,
                  "a GOAWAY lets its streams finish, and later calls use a new connection") {
    caller.send(scripted_http2::goaway, 0, 0, scripted_http2::number(stream) + scripted_http2::number(0));
    caller.answer(stream, "last");
    CHECK(client.read().body == "last");
    client.send(request_text("GET", "/call/a"));
    expect_on_new_connection();
}

TEST_CASE_FIXTURE(second_http2_call, "a malformed answer over HTTP/2 fails, and retires its connection") {
    SUBCASE("without a status") {
        caller.send(scripted_http2::headers, scripted_http2::ends_headers, stream, "\x90");
    }
    SUBCASE("shorter than its length") {
        caller.send(scripted_http2::headers, scripted_http2::ends_headers, stream, "\x88\x0f\x0d\x01\x39");
        caller.send(scripted_http2::data, scripted_http2::ends_stream, stream, "short");
    }
    SUBCASE("with a frame that no connection can have") {
        caller.send(scripted_http2::data, 0, 0, "x");
    }
    CHECK(client.read().status == 502);
    CHECK(server.attempts("invalid") == 1);
    client.send(request_text("GET", "/call/a"));
    expect_on_new_connection();
}

TEST_CASE_FIXTURE(second_http2_call, "a client that hangs up resets its stream, and the connection stays") {
    client.close();
    CHECK(caller.await(scripted_http2::reset) == stream);
    http_client next = server.begin("/call/a");
    caller.answer(caller.await(scripted_http2::headers), "same");
    CHECK(next.read().body == "same");
}

TEST_CASE("calls beyond an HTTP/2 connection's streams get another connection") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {{"upstreams.other.http_version", "2"}}};
    const std::string one_stream = scripted_http2::number(3, 2) + scripted_http2::number(1);
    std::array clients{server.begin("/call/a"), server.begin("/call/b")};
    scripted_http2 first{remote, one_stream};
    scripted_http2 second{remote, one_stream};
    second.answer(second.await(scripted_http2::headers), "b");
    first.answer(first.await(scripted_http2::headers), "a");
    CHECK(clients[0].read().body + clients[1].read().body == "ab");
}

TEST_CASE("a server that does not speak HTTP/2 is named as the cause") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {{"upstreams.other.http_version", "2"}}};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    caller.send(answer_text(400));
    CHECK(client.read().status == 502);
    CHECK(server.logged.count("does not speak HTTP/2") == 1);
}

}  // namespace
}  // namespace sluice::testing
