#include "caching_server.hpp"

namespace sluice::testing {
namespace {

/// `/item/{id}` answers with `outcome`, after the gate `work` from its second run on.
struct item_route : caching_server {
    explicit item_route(overrides changes = {}, cache_options options = ten_seconds)
        : caching_server{changes}, item{options, make_item{this}} {
        get("/item/{id}", on_worker, item);
    }
    ~item_route() {
        work.open();
        workers_free.open();
        stop();
        wait();
    }
    item_route(const item_route&) = delete;
    item_route& operator=(const item_route&) = delete;

    struct make_item {
        response operator()(path<"id", int>) const {
            if (server->is_gated) {
                server->work.pass();
            }
            return response{server->next_run()}.set_status(server->outcome);
        }
        item_route* server;
    };

    gate& work = make_gate();
    std::atomic<bool> is_gated{false};
    std::atomic<status> outcome{status::ok};
    cached<make_item> item;
};

TEST_CASE_FIXTURE(item_route, "an answer is served while it is fresh, and says so") {
    CHECK(fetch("/item/1").header("Cache-Status") == "sluice; fwd=miss; stored");
    advance(3500ms);
    const http_response hit = fetch("/item/1");
    CHECK(hit.body == "run 1");
    CHECK(hit.header("Age") == "3");
    CHECK(hit.header("Cache-Status") == "sluice; hit; ttl=6");
    advance(6500ms);
    const http_response anew = fetch("/item/1");
    CHECK(anew.body == "run 2");
    CHECK(anew.header("Cache-Status") == "sluice; fwd=stale; stored");

    advance(71s);
    wait_until([this] { return metric("sluice_cache_answers") == 0; });
}

TEST_CASE_FIXTURE(caching_server, "a kept answer has a tag for its bytes, and gives 304") {
    get("/same", on_worker, cached(ten_seconds, [] { return std::string(2'000'000, 'x'); }));
    get("/tagged", on_worker,
        cached(ten_seconds, [] { return response{"own"}.set_header("ETag", "W/\"7\""); }));
    http_client client = connect();
    const std::string tag = client.get("/same").header("ETag");
    for (const auto time : {0s, 20s}) {
        advance(time);
        const http_response unchanged = client.get("/same", "If-None-Match: \"other\", " + tag + "\r\n");
        CHECK(unchanged.status == 304);
        CHECK(unchanged.header("ETag") == tag);
    }
    CHECK(client.get("/same", "If-None-Match: \"other\"\r\n").body == std::string(2'000'000, 'x'));
    CHECK(client.get("/same", "If-Match: \"other\"\r\n").status == 412);
    CHECK(client.get("/tagged", "If-None-Match: W/\"7\"\r\n").status == 304);
    CHECK(client.get("/tagged").body == "own");
}

TEST_CASE("an old answer beats a refusal, a missed deadline and a failure") {
    item_route server{{one_worker, {"executors.default.max_queue", 1}}};
    server.fetch("/item/1");
    server.advance(12s);
    const auto expect_old = [&](const http_response& answer, const std::string& instead_of) {
        CHECK(answer.body == "run 1");
        CHECK(answer.header("Age") == "12");
        CHECK(answer.header("Cache-Status")
                  .starts_with("sluice; fwd=stale; fwd-status=" + instead_of + "; ttl=-"));
        CHECK(server.results("/item/{id}", "stale") == 1);
    };
    SUBCASE("a refusal") {
        const http_client holder = server.hold_worker();
        const http_client queued = server.begin("/hold");
        expect_old(server.fetch("/item/1"), "503");
        CHECK(server.fetch("/item/2").status == 503);
    }
    SUBCASE("a deadline, in time, and the run goes on") {
        server.is_gated = true;
        http_client client = server.ask("/item/1", within_ms(500));
        server.work.wait_for_arrivals(1);
        server.advance(400ms);
        expect_old(client.read(), "504");
        server.advance(1s);
        server.work.open();
        CHECK(server.fetch("/item/1").body == "run 2");
    }
    SUBCASE("a failure, until it is too old") {
        server.outcome = status::bad_gateway;
        expect_old(server.fetch("/item/1"), "502");
        server.advance(58s);
        CHECK(server.fetch("/item/1").status == 502);
    }
    SUBCASE("but not once the handler has said that it is gone") {
        server.outcome = status::not_found;
        CHECK(server.fetch("/item/1").status == 404);
        server.outcome = status::bad_gateway;
        CHECK(server.fetch("/item/1").status == 502);
    }
}

TEST_CASE("a popular answer is renewed before it expires, behind other work") {
    item_route server{{one_worker}, {.fresh = 10s, .renew = true}};
    server.get("/usual", on_worker, [&server] { return server.next_run(); });
    server.fetch("/item/1");
    server.fetch("/item/1");
    server.fetch("/item/2");
    server.advance(9s);
    const http_client holder = server.hold_worker();
    CHECK(server.fetch("/item/2").body == "run 2");
    CHECK(server.fetch("/item/1").body == "run 1");
    CHECK(server.fetch("/item/1").body == "run 1");
    http_client usual = server.begin("/usual");
    CHECK(server.executor().waiting() == 2);
    server.workers_free.open();
    CHECK(usual.read().body == "run 3");
    wait_until([&] { return server.fetch("/item/1").body == "run 4"; });
    server.advance(2s);
    CHECK(server.fetch("/item/1").header("Age") == "2");
}

TEST_CASE("a renewal does not hold up a stop") {
    caching_server server;
    server.get("/slow", on_worker,
               cached({.fresh = 10s, .renew = true}, [&server](const std::stop_token& stop) {
                   if (++server.runs > 1) {
                       wait_for_stop(stop);
                   }
               }));
    for (const auto time : {0s, 0s, 9s}) {
        server.advance(time);
        CHECK(server.fetch("/slow").status == 204);
    }
    wait_until([&] { return server.runs == 2; });
    server.stop();
    wait_until([&] {
        server.clock.advance(10ms);
        return server.executor().running() == 0;
    });
}

TEST_CASE_FIXTURE(item_route, "code removes one key for all callers, or all of a route's") {
    const auto as = [this](const char* target, const std::string& who) {
        return connect().get(target, "Cookie: id=" + who + "\r\n").body;
    };
    item.remove(1);
    CHECK(as("/item/1", "a") == "run 1");
    CHECK(as("/item/1", "b") == "run 2");
    CHECK(as("/item/2", "a") == "run 3");
    item.remove(1);
    CHECK(as("/item/1", "a") == "run 4");
    CHECK(as("/item/1", "b") == "run 5");
    CHECK(as("/item/2", "a") == "run 3");
    item.clear();
    outcome = status::bad_gateway;
    CHECK(as("/item/2", "a") == "run 6");
    advance(1s);
    wait_until([this] { return metric("sluice_cache_answers") == 0; });
}

TEST_CASE_FIXTURE(item_route, "no removal is lost among very many") {
    CHECK(fetch("/item/1").body == "run 1");
    for (int id = 10'000; id > 0; --id) {
        item.remove(id);
    }
    CHECK(fetch("/item/1").body == "run 2");
    CHECK(fetch("/item/1").body == "run 2");
}

TEST_CASE_FIXTURE(item_route, "a run that began before a removal is neither joined nor kept") {
    is_gated = true;
    http_client early = ask("/item/1");
    work.wait_for_arrivals(1);
    is_gated = false;
    SUBCASE("of its key") {
        item.remove(1);
    }
    SUBCASE("of all") {
        item.clear();
    }
    CHECK(fetch("/item/1").body == "run 1");
    work.open();
    CHECK(early.read().header("Cache-Status") == "sluice; fwd=miss");
    CHECK(fetch("/item/1").body == "run 1");
}

TEST_CASE("a scan of keys that are used once stays within the limit, and leaves the popular ones") {
    caching_server server{{"limits.total_cache_bytes", 1'000'000}};
    server.get("/block/{id}/{size}", on_worker,
               cached(ten_seconds, [](path<"id", int>, path<"size", std::size_t> size) {
                   return std::string(*size, 'x');
               }));
    http_client client = server.connect();
    const auto is_hit = [&](int id, int size = 20'000) {
        return client.get("/block/" + std::to_string(id) + '/' + std::to_string(size))
            .header("Cache-Status")
            .starts_with("sluice; hit");
    };
    for (int id = 0; id < 30; ++id) {
        CHECK((!is_hit(id) && is_hit(id)));
    }
    for (int id = 100; id < 400; ++id) {
        is_hit(id);
    }
    CHECK(server.metric(R"(sluice_memory_held_bytes{use="cache"})") ==
          doctest::Approx{990'000}.epsilon(0.01));
    CHECK((!is_hit(0, 300'000) && !is_hit(0, 300'000)));
    for (int id = 0; id < 30; ++id) {
        CHECK(is_hit(id));
    }
}

#if SLUICE_HAS_ZLIB
TEST_CASE_FIXTURE(caching_server,
                  "each coding of an answer is made once, and never for a body that middleware has changed") {
    use(compression({.codings = {"gzip"}}));
    use([](const request& req, response& answer) {
        if (req.header("X-Change")) {
            answer.set_body(std::string(5000, 'y'));
        }
    });
    get("/text", on_worker, cached(ten_seconds, [] { return std::string(1'000'000, 'x'); }));
    const std::string gzip = "Accept-Encoding: gzip\r\n";
    std::array crowd{ask("/text", gzip), ask("/text", gzip), ask("/text", gzip)};
    const http_response first = connect().get("/text", gzip);
    CHECK(first.header("Content-Encoding") == "gzip");
    CHECK(first.body.size() < 10'000);
    for (http_client& each : crowd) {
        CHECK(each.read().body == first.body);
    }
    CHECK(metric(R"(sluice_executor_jobs_total{executor="light/cpu",outcome="ran"})") == 1);
    CHECK(connect().get("/text", gzip + "If-None-Match: " + first.header("ETag") + "\r\n").status == 304);
    CHECK(connect().get("/text", gzip + "X-Change: 1\r\n").body.size() < 100);
    CHECK(fetch("/text").body.size() == 1'000'000);
}
#endif

TEST_CASE_FIXTURE(item_route, "the metrics and the dashboard show what the cache has saved") {
    serve_dashboard();
    is_gated = true;
    std::array waiting{ask("/item/1"), ask("/item/1")};
    work.wait_for_arrivals(1);
    advance(2s);
    work.open();
    CHECK(waiting[0].read().body == waiting[1].read().body);
    fetch("/item/1");
    fetch("/item/1");
    CHECK(metric(R"(sluice_cache_saved_seconds_total{method="GET",route="/item/{id}"})") == 6);
    const std::vector<snapshot::cache_view> shown = snapshot().caches;
    REQUIRE(shown.size() == 1);
    CHECK(shown[0].route == "/item/{id}");
    CHECK(shown[0].hits == 1);
    CHECK(shown[0].shared == 0.5);
    CHECK(shown[0].misses == 0.5);
    CHECK(shown[0].workers_saved == 3);
}

TEST_CASE_FIXTURE(item_route, "test_client uses the cache too") {
    test_client client{*this};
    CHECK(client.get("/item/1").body() == "run 1");
    CHECK(client.get("/item/1").body() == "run 1");
    item.remove(1);
    CHECK(client.get("/item/1").body() == "run 2");
}

}  // namespace
}  // namespace sluice::testing
