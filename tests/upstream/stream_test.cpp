#include "calling_server.hpp"

namespace sluice::testing {
namespace {

void add_relay(calling_server& server, const route_options& options = {}) {
    server.get("/relay/{rest...}", options, [&server](path<"rest"> rest) -> task<response> {
        upstream_stream body = co_await server.other.get<upstream_stream>("/{...}", *rest);
        co_return stream([body = std::move(body)]() mutable { return body.next(); });
    });
}

TEST_CASE("a streamed answer may be larger than max_response_bytes, and be read on any thread") {
    for (const char* backend : {"priority", "inline"}) {
        test_server remote;
        remote.start();
        calling_server server{
            remote.url(),
            {{"upstreams.other.max_response_bytes", 1000}, {"executors.default.backend", backend}}};
        add_relay(server);
        server.get("/count", {.executor = "default"}, [&] {
            upstream_stream body = sync_wait(server.other.get<upstream_stream>("/bytes/3000000"));
            std::size_t size = 0;
            while (const std::optional<std::string> piece = sync_wait(body.next())) {
                size += piece->size();
            }
            return std::string{body.head().header("Content-Type").value_or("")} + std::to_string(size);
        });
        CHECK(server.fetch("/relay/bytes/3000000").body.size() == 3'000'000);
        CHECK(server.fetch("/count").body == "text/plain; charset=utf-83000000");
        CHECK(server.fetch("/relay/missing").status == 502);
    }
}

TEST_CASE("an upstream can send only as fast as its stream is read, and dropping that ends the call") {
    const scripted_upstream remote;
    calling_server server{remote.url()};
    add_relay(server);
    http_client client = server.begin("/relay/a");
    http_client caller = remote.accept();
    read_request(caller);
    caller.send("HTTP/1.1 200 OK\r\n\r\n");
    const std::string piece(65'536, 'x');
    std::size_t sent = 0;
    constexpr std::size_t more_than_all_buffers = 100'000'000;
    for (int refusals = 0; refusals < 20 && sent < more_than_all_buffers; server.settle()) {
        const std::size_t taken = caller.send_some(piece);
        sent += taken;
        refusals = taken == 0 ? refusals + 1 : 0;
    }
    CHECK(sent < more_than_all_buffers);
    CHECK(server.upstream_metric("in_flight") == 1);
    client.reset();
    wait_until(
        [&] { return server.upstream_metric("in_flight") + server.upstream_metric("connections") == 0; });
}

TEST_CASE("a stream outlasts the deadline, but is cut off visibly if it stalls or breaks") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    add_relay(server, {.deadline = 1s});
    http_client client = server.begin("/relay/a");
    http_client caller = remote.accept();
    read_request(caller);
    caller.send("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n");
    CHECK(client.read_head().status == 200);
    for (int round = 0; round < 2; ++round) {
        server.advance(9s);
        caller.send("a");
        CHECK(client.read_bytes(6) == "1\r\na\r\n");
    }
    SUBCASE("stall") {
        server.advance(10s);
        server.logged.wait_for("its stream has stalled");
    }
    SUBCASE("break") {
        caller.close();
        server.logged.wait_for("at the upstream 'other' failed");
    }
    CHECK_THROWS(client.read_bytes(1));
}

TEST_CASE("one client's streams leave room for other clients' streams, and for other calls") {
    test_server remote;
    remote.get("/endless", [] { return stream([] { return std::optional{std::string(1000, 'x')}; }); });
    remote.start();
    calling_server server{remote.url(), {{"upstreams.other.max_connections", 8}}};
    add_relay(server, {.client = [](const request& req) { return req.query("as").value_or(""); }});
    std::vector<http_client> readers;
    const auto streams_for = [&](const std::string& client) {
        int count = 0;
        while (readers.emplace_back(server.begin("/relay/endless?as=" + client)).read_head().status == 200) {
            ++count;
        }
        return count;
    };
    CHECK(streams_for("a") == 4);
    CHECK(streams_for("b") == 2);
    CHECK(streams_for("c") + streams_for("d") == 1);
    CHECK(server.fetch("/call/hello").body == "hello");
}

TEST_CASE("an upload is passed on as it arrives, and is never repeated") {
    const scripted_upstream remote;
    calling_server server{remote.url()};
    server.put("/upload", [&](body_stream body) -> task<response> {
        outgoing_request asked{"PUT", "/store"};
        asked.set_stream([&body]() -> task<std::optional<std::string>> {
            const std::optional<std::string_view> piece = co_await body.next();
            co_return piece ? std::optional<std::string>{*piece} : std::nullopt;
        });
        co_return co_await server.other.send(asked);
    });
    http_client client = server.connect();
    client.send(request_text("PUT", "/upload", "Content-Length: 5\r\n") + "ab");
    http_client caller = remote.accept();
    CHECK(field_in(read_request(caller), "Transfer-Encoding") == "chunked");
    CHECK(caller.read_bytes(7) == "2\r\nab\r\n");
    SUBCASE("to its end") {
        client.send("cde");
        CHECK(caller.read_bytes(13) == "3\r\ncde\r\n0\r\n\r\n");
        caller.send(answer_text(503));
        CHECK(client.read().status == 503);
        CHECK(server.upstream_metric("retries_total") == 0);
    }
    SUBCASE("and one that breaks off does not look complete") {
        client.reset();
        CHECK(caller.read_to_end().empty());
    }
}

}  // namespace
}  // namespace sluice::testing
