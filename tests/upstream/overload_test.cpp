#include "calling_server.hpp"

namespace sluice::testing {
namespace {

const options::assignment one_connection{"upstreams.other.max_connections", 1};

/// Answers the next request on the connection, and gives its path.
std::string answer_next(http_client& caller, int status = 200, std::string_view fields = {}) {
    const std::string sent = read_request(caller);
    caller.send(answer_text(status, "", fields));
    const std::size_t start = sent.find('/');
    return sent.substr(start, sent.find(' ', start) - start);
}

TEST_CASE("a call passes on the deadline, the trace and the request id, and ends at the deadline") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    server.use(request_id({.header = "X-Correlation"}));
    server.use(traceparent());
    const std::string trace = "0123456789abcdef0123456789abcdef";
    http_client client = server.connect();
    client.send(request_text("GET", "/call/a",
                             "grpc-timeout: 300m\r\nX-Correlation: c1\r\nCookie: own\r\ntracestate: a=b\r\n"
                             "traceparent: 00-" +
                                 trace + "-00000000000000aa-01\r\n"));
    http_client caller = remote.accept();
    const std::string sent = read_request(caller);
    CHECK(field_in(sent, "x-envoy-expected-rq-timeout-ms") == "300");
    CHECK(field_in(sent, "X-Correlation") == "c1");
    CHECK(field_in(sent, "tracestate") == "a=b");
    CHECK_FALSE(has(sent, "Cookie"));

    server.advance(300ms);
    const http_response answer = client.read();
    CHECK(answer.status == 504);
    CHECK(field_in(sent, "traceparent") == answer.header("traceparent"));
    CHECK(caller.closed_by_server());
}

TEST_CASE("without a deadline, a call still times out") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    CHECK(field_in(read_request(caller), "x-envoy-expected-rq-timeout-ms") == "10000");
    server.advance(9999ms);
    CHECK(client.is_quiet());
    server.advance(1ms);
    CHECK(client.read().status == 504);
    CHECK(server.attempts("timed_out") == 1);
}

TEST_CASE("a client that hangs up cancels its call, whether that is sent or waiting") {
    for (const char* route : {"/call/a", "/heavy", "/plain"}) {
        CAPTURE(route);
        const scripted_upstream remote;
        calling_server server{remote.url(), {one_connection}};
        server.get("/heavy", {.executor = "default"}, [&] { return server.other.get("/a"); });
        server.get("/plain", {.executor = "default"}, [&] { return sync_wait(server.other.get("/a")); });
        http_client sent = server.begin(route);
        http_client caller = remote.accept();
        read_request(caller);
        http_client waiting = server.begin(route);
        wait_until([&] { return server.upstream_metric("queue_length") == 1; });

        waiting.close();
        wait_until([&] { return server.attempts("cancelled") == 1; });
        sent.close();
        CHECK(caller.closed_by_server());
        wait_until([&] { return server.upstream_metric("in_flight") == 0; });
        CHECK_FALSE(remote.has_caller());
    }
}

TEST_CASE("beyond its connections and its queue an upstream refuses at once, and other routes go on") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {one_connection, {"upstreams.other.max_queue", 1}}};
    http_client first = server.begin("/call/first");
    http_client second = server.begin("/call/second");
    const http_response refused = server.fetch("/call/third");
    CHECK(refused.status == 503);
    CHECK(refused.header("Refusal-Reason") == "upstream");
    CHECK_FALSE(refused.header("Retry-After").empty());
    CHECK(server.logged.count("max_queue") == 1);
    CHECK(server.fetch("/hello").status == 200);

    http_client caller = remote.accept();
    CHECK(answer_next(caller) == "/first");
    CHECK(answer_next(caller) == "/second");
    CHECK(second.read().status == 200);
}

TEST_CASE("waiting calls go by priority, and then to the client that has had least") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {one_connection}};
    const auto call = [&](path<"name"> name) { return server.other.get("/{}", *name); };
    const auto first_letter = [](const request& req) { return req.param("name").substr(0, 1); };
    server.get("/as/{name}", {.client = first_letter}, call);
    server.get("/urgent/{name}", {.priority = priority::high}, call);
    const std::array clients{server.begin("/as/a1"), server.begin("/as/a2"), server.begin("/as/a3"),
                             server.begin("/as/a4"), server.begin("/as/b1"), server.begin("/urgent/u")};
    http_client caller = remote.accept();
    std::string order;
    for (std::size_t count = 0; count < clients.size(); ++count) {
        order += answer_next(caller);
    }
    CHECK(order.starts_with("/a1/u/"));
    CHECK(order.find("/b1") < order.find("/a3"));
}

TEST_CASE("a call that cannot be in time is refused before it waits") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {one_connection}, clock_kind::manual};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    for (int round = 0; round < 5; ++round) {
        read_request(caller);
        server.advance(1s);
        caller.send(answer_text(200));
        client.read();
        client.send(request_text("GET", "/call/a"));
    }
    read_request(caller);
    CHECK(server.connect().get("/call/a", "grpc-timeout: 1400m\r\n").status == 503);
    CHECK(server.logged.count("too busy to finish the call in time") == 1);
}

TEST_CASE("an upstream that has gone silent is only probed, so that it holds no more workers") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    server.get("/plain", {.executor = "default", .deadline = 3s},
               [&] { return sync_wait(server.other.get("/a")); });
    server.get("/unrelated", {.executor = "default"}, [] {});
    std::array stuck{server.begin("/plain"), server.begin("/plain")};
    std::array callers{remote.accept(), remote.accept()};
    server.advance(3s);
    wait_until([&] { return server.attempts("timed_out") == 2 && server.executor().running() == 0; });
    CHECK(stuck[0].read().status == 504);
    CHECK(stuck[1].read().status == 504);
    CHECK(server.fetch("/plain").status == 503);

    server.advance(1s);
    http_client probing = server.begin("/plain");
    http_client probe = remote.accept();
    server.advance(2s);
    CHECK(server.fetch("/plain").status == 503);
    CHECK(server.fetch("/unrelated").status == 204);

    answer_next(probe);
    CHECK(probing.read().status == 200);
    http_client recovered = server.begin("/plain");
    answer_next(probe);
    CHECK(recovered.read().status == 200);
}

TEST_CASE("short deadlines, which clients choose, do not make an upstream count as silent") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    for (int round = 0; round < 4; ++round) {
        http_client client = server.connect();
        client.send(request_text("GET", "/call/a", "grpc-timeout: 1S\r\n"));
        const http_client caller = remote.accept();
        server.advance(1s);
        CHECK(client.read().status == 504);
    }
}

TEST_CASE("a retry waits for Retry-After, and is made only if it fits") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {}, clock_kind::manual};
    http_client client = server.begin("/call/a");
    http_client caller = remote.accept();
    answer_next(caller, 503, "Retry-After: 2\r\n");
    wait_until([&] { return server.upstream_metric("retries_total") == 1; });
    server.advance(1999ms);
    CHECK(caller.is_quiet());
    server.advance(600ms);
    answer_next(caller);
    CHECK(client.read().status == 200);

    for (const char* too_late : {"Retry-After: 10\r\n", "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT\r\n"}) {
        client.send(request_text("GET", "/call/a"));
        answer_next(caller, 429, too_late);
        CHECK(client.read().status == 503);
    }
    CHECK(server.upstream_metric("retries_total") == 1);
}

TEST_CASE("only an idempotent call is repeated, for a failure that may pass, and within a budget") {
    calling_server server{""};
    std::atomic<int> seen{0};
    server.other.replace_with([&](const outgoing_request& asked) -> response {
        ++seen;
        return static_cast<status>(std::stoi(std::string{asked.target().substr(1)}));
    });
    server.start();
    const auto attempts_for = [&](std::string_view method, int code, std::optional<bool> idempotent = {}) {
        outgoing_request asked{method, "/{}", code};
        asked.idempotent = idempotent;
        sync_wait(server.other.send(asked));
        return seen.exchange(0);
    };
    CHECK(attempts_for("POST", 503) == 1);
    CHECK(attempts_for("GET", 503, false) == 1);
    CHECK(attempts_for("GET", 500) == 1);
    CHECK(attempts_for("POST", 503, true) == 3);
    CHECK(attempts_for("PUT", 502) == 3);

    int total = 0;
    for (int count = 0; count < 20; ++count) {
        total += attempts_for("GET", 503);
    }
    CHECK(total == 20 + 6);
    for (int count = 0; count < 5; ++count) {
        attempts_for("GET", 200);
    }
    CHECK(attempts_for("GET", 503) == 2);
}

TEST_CASE("a stop lets a call finish, and cancels it when the grace is over") {
    const scripted_upstream remote;
    calling_server server{remote.url(), {{"server.drain_grace_ms", 1000}}, clock_kind::manual};
    http_client answered = server.begin("/call/a");
    http_client first = remote.accept();
    http_client cancelled = server.begin("/call/b");
    const http_client second = remote.accept();
    http_client idle = server.connect();
    idle.get("/hello");
    server.stop();
    CHECK(idle.closed_by_server());  // So the grace has begun.
    answer_next(first);
    CHECK(answered.read().status == 200);
    server.clock.advance(1s);
    CHECK(cancelled.read().status == 503);
    server.wait();
    CHECK(first.closed_by_server());
}

}  // namespace
}  // namespace sluice::testing
