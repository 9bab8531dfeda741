#include "calling_server.hpp"

namespace sluice::testing {
namespace {

/// `/as/{client}/{path}` calls that path for that client, and `/heavy/{path}` holds a worker meanwhile.
struct shared_upstream {
    explicit shared_upstream(overrides changes = {}) : server{remote.url(), changes, clock_kind::manual} {
        server.get("/as/{client}/{path}", {.client = [](const request& req) { return req.param("client"); }},
                   [this](path<"path"> where) { return server.other.get("/{}", *where); });
        server.get("/heavy/{path}", {.executor = "default"},
                   [this](path<"path"> where) { return sync_wait(server.other.get("/{}", *where)); });
        server.get("/unrelated", {.executor = "default"}, [] {});
    }

    /// Returns once the upstream has the call, which it leaves unanswered.
    void begin_call(const std::string& target) {
        clients.push_back(server.begin(target));
        read_request(callers.emplace_back(remote.accept()));
    }

    void time_out(std::initializer_list<const char*> targets) {
        std::ranges::for_each(targets, [this](const char* each) { begin_call(each); });
        server.advance(10s);
        for (http_client& each : std::exchange(clients, {})) {
            CHECK(each.read().status == 504);
        }
    }

    void expect_answer(const std::string& target) {
        begin_call(target);
        callers.back().send(answer_text(200, "", "Connection: close\r\n"));
        CHECK(clients.back().read().status == 200);
    }

    scripted_upstream remote;
    calling_server server;
    std::vector<http_client> clients;
    std::vector<http_client> callers;
};

TEST_CASE_FIXTURE(shared_upstream, "one client's time-outs shut the upstream only for that client") {
    time_out({"/as/a/slow", "/as/a/slower", "/as/a/slowest"});
    CHECK(server.fetch("/as/a/slow").status == 503);
    expect_answer("/as/b/slow");
}

TEST_CASE_FIXTURE(shared_upstream, "time-outs on one path shut only that path") {
    time_out({"/as/a/slow", "/as/b/slow"});
    CHECK(server.fetch("/as/a/slow").status == 503);
    expect_answer("/as/a/quick");
}

TEST_CASE_FIXTURE(shared_upstream,
                  "time-outs of several clients on several paths shut it for all, after one more try") {
    time_out({"/as/a/1", "/as/b/2"});
    begin_call("/as/c/3");
    CHECK(server.fetch("/as/d/4").status == 503);
}

TEST_CASE("calls that hang give up a connection that another path needs") {
    shared_upstream shared{{"upstreams.other.max_connections", 8}};
    for (int count = 0; count < 8; ++count) {
        shared.begin_call("/as/a/slow");
    }
    const http_client alike = shared.server.begin("/as/b/slow");
    http_client early = shared.server.begin("/as/a/quick");
    shared.server.advance(250ms);
    CHECK_FALSE(shared.remote.has_caller());
    shared.server.advance(250ms);
    http_client caller = shared.remote.accept();
    CHECK(read_request(caller).starts_with("GET /quick"));
    CHECK(shared.clients.back().read().status == 504);
    shared.expect_answer("/as/c/quick");
    CHECK(shared.server.attempts("timed_out") == 2);
}

TEST_CASE("a hung upstream keeps half of an executor's workers, once another route needs one") {
    shared_upstream shared{{"executors.default.threads", 4}};
    for (int count = 0; count < 4; ++count) {
        shared.begin_call("/heavy/a");
    }
    shared.server.advance(1s);
    CHECK(shared.server.attempts("timed_out") == 0);

    http_client unrelated = shared.server.begin("/unrelated");
    shared.server.advance(25ms);
    CHECK(unrelated.read().status == 204);
    CHECK(shared.server.fetch("/heavy/a").status == 503);
    CHECK(shared.server.fetch("/unrelated").status == 204);
    CHECK(shared.server.attempts("timed_out") <= 2);
    for (std::size_t index = 0; index < 2; ++index) {
        shared.callers[index].send(answer_text(200));
        CHECK(shared.clients[index].read().status == 200);
    }
}

TEST_CASE("calls that wait for a hung upstream's connections give their workers up too") {
    shared_upstream shared{{"executors.default.threads", 3}, {"upstreams.other.max_connections", 1}};
    shared.begin_call("/heavy/a");
    std::array waiting{shared.server.begin("/heavy/a"), shared.server.begin("/heavy/a")};
    wait_until([&] { return shared.server.upstream_metric("queue_length") == 2; });
    http_client unrelated = shared.server.begin("/unrelated");
    shared.server.advance(500ms);
    CHECK(unrelated.read().status == 204);
    CHECK(shared.server.attempts("refused") >= 1);
}

TEST_CASE("hung upstreams keep half of the workers between them") {
    shared_upstream shared{{"executors.default.threads", 2}};
    upstream& second = shared.server.upstream("second", shared.remote.url());
    shared.server.get("/second", {.executor = "default"}, [&] { return sync_wait(second.get("/a")); });
    shared.begin_call("/heavy/a");
    shared.begin_call("/second");
    http_client unrelated = shared.server.begin("/unrelated");
    shared.server.advance(500ms);
    CHECK(unrelated.read().status == 204);
    CHECK(shared.clients[1].read().status == 504);
}

TEST_CASE_FIXTURE(shared_upstream, "an upstream that is as slow as usual may hold every worker") {
    begin_call("/heavy/a");
    server.advance(2s);
    callers[0].send(answer_text(200, "", "Connection: close\r\n"));
    CHECK(clients[0].read().status == 200);

    begin_call("/heavy/a");
    begin_call("/heavy/a");
    const http_client unrelated = server.begin("/unrelated");
    server.advance(3s);
    for (const std::size_t index : {1U, 2U}) {
        callers[index].send(answer_text(200));
        CHECK(clients[index].read().status == 200);
    }
}

}  // namespace
}  // namespace sluice::testing
