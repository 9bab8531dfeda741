#include <atomic>
#include <mutex>

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {
namespace {

const options::assignment in_memory{"jobs.store", "memory"};
const route_options heavy{.executor = "default"};

std::string location_of(const response& accepted) {
    REQUIRE(accepted.code() == status::accepted);
    return std::string{accepted.header("Location").value_or("")};
}

bool has(const response& answer, std::string_view part) {
    return answer.body().find(part) != std::string_view::npos;
}

response result_of(test_client& client, const std::string& job, text_pairs fields = {}) {
    fields.emplace_back("Prefer", "wait=60");
    return client.get(job + "/result", std::move(fields));
}

TEST_CASE("a job gives its state, its progress, and then the handler's own response") {
    test_server server{{in_memory}};
    gate& held = server.make_gate();
    server.post("/double", heavy, background([&](json<int> number, progress done) {
                    done.report(0.5);
                    held.pass();
                    return with_headers{json<int, status::created>{2 * *number}, {{"X-Own", "yes"}}};
                }));
    test_client client{server};
    CHECK(client.post("/double", "seven").code() == status::bad_request);
    CHECK(client.get("/jobs/unknown").code() == status::not_found);

    const std::string job = location_of(client.post("/double", "21"));
    held.wait_for_arrivals(1);
    wait_until([&] { return has(client.get(job), R"("state":"running","progress":0.5,"attempts":1)"); });
    CHECK(client.get(job + "/result").code() == status::conflict);

    held.open();
    CHECK(has(client.get(job, {{"Prefer", "wait=60"}}), R"("state":"succeeded","progress":1)"));
    const response result = client.get(job + "/result");
    CHECK(result.code() == status::created);
    CHECK(result.body() == "42");
    CHECK(result.header("X-Own") == "yes");
    CHECK(server.metric(R"(sluice_background_jobs_submitted_total{route="POST /double"})") == 1);
    CHECK(server.metric(R"(sluice_background_jobs_finished_total{route="POST /double",state="succeeded"})") ==
          1);
}

TEST_CASE("a job fails if its handler throws, or its response is too large") {
    test_server server{{in_memory, {"jobs.max_job_bytes", 2000}}};
    server.post("/throw", heavy, background([] { throw std::runtime_error{"secret detail"}; }));
    server.post("/large", heavy, background([] { return std::string(3000, 'x'); }));
    test_client client{server};
    const std::string job = location_of(client.post("/throw", ""));
    CHECK(result_of(client, job).code() == status::internal_server_error);
    CHECK(has(client.get(job), R"("state":"failed")"));
    CHECK(!has(client.get(job), "secret"));
    CHECK(has(result_of(client, location_of(client.post("/large", ""))), "jobs.max_job_bytes"));
    CHECK(client.post("/large", std::string(3000, 'x')).code() == status::content_too_large);
}

TEST_CASE("a job is behind its group's middleware, for its principal alone, and without credentials") {
    test_server server{{in_memory}};
    const auto who = [](const request& req, attached<principal> user) {
        return user->name + std::string{req.header("Authorization").value_or("")} +
               std::string{req.header("X-Api-Key").value_or("")} +
               std::string{req.header("X-Kept").value_or("")};
    };
    server.group("/{team}", bearer_auth({.tokens = {{"ada", "a"}, {"bob", "b"}}}))
        .post("/who", heavy, background(who));
    test_client client{server};
    const text_pairs ada{{"Authorization", "Bearer a"}, {"X-Api-Key", "key"}, {"X-Kept", "!"}};
    CHECK(client.post("/red/who", "").code() == status::unauthorized);

    const std::string job = location_of(client.post("/r%65d/who", "", ada));
    CHECK(job.starts_with("/red/jobs/"));
    CHECK(result_of(client, job, ada).body() == "ada!");
    CHECK(client.get(job).code() == status::unauthorized);
    CHECK(client.get("/blue" + job.substr(4), ada).code() == status::not_found);
    for (const char* ending : {"", "/result", "/events"}) {
        CHECK(client.get(job + ending, {{"Authorization", "Bearer b"}}).code() == status::not_found);
    }
    CHECK(client.del(job, {{"Authorization", "Bearer b"}}).code() == status::not_found);

    const std::string direct = server.submit({.target = "/red/who", .principal = "ada"});
    CHECK(result_of(client, direct, ada).body() == "ada");
    CHECK_THROWS_AS(server.submit({.target = "/echo"}), std::invalid_argument);
}

TEST_CASE("an idempotency key gives the same job to the same principal, route and request") {
    test_server server{{in_memory}};
    routes api = server.group("", bearer_auth({.tokens = {{"ada", "a"}, {"bob", "b"}}}));
    api.post("/one", heavy, background([] {}));
    api.post("/two", heavy, background([] {}));
    test_client client{server};
    const auto post = [&](const char* target, const char* body, const char* key,
                          const char* token = "Bearer a", const char* type = "text/plain") {
        return client.post(target, body,
                           {{"Authorization", token}, {"Idempotency-Key", key}, {"Content-Type", type}});
    };
    const std::string first = location_of(post("/one", "x", "k"));
    CHECK(location_of(post("/one", "x", "\"k\"")) == first);
    CHECK(post("/one", "y", "k").code() == status::unprocessable_content);
    CHECK(post("/one?other", "x", "k").code() == status::unprocessable_content);
    CHECK(location_of(post("/two", "x", "k")) != first);
    CHECK(location_of(post("/one", "x", "k", "Bearer b")) != first);
    CHECK(
        location_of(
            post("/one", "--AA\r\nx--AA--", "form", "Bearer a", "multipart/form-data; boundary=AA")) ==
        location_of(post("/one", "--BB\r\nx--BB--", "form", "Bearer a", "multipart/form-data; boundary=BB")));
}

TEST_CASE("cancelling stops a running job, and drops a queued one") {
    test_server server{{in_memory, one_worker}};
    std::atomic<int> runs = 0;
    server.post("/wait", heavy, background([&](const std::stop_token& stop) {
                    ++runs;
                    wait_for_stop(stop);
                }));
    server.post("/quick", heavy, background([] { return "done"; }));
    test_client client{server};
    const std::string running = location_of(client.post("/wait", ""));
    const std::string queued = location_of(client.post("/wait", ""));
    wait_until([&] { return runs == 1; });
    CHECK(has(client.del(queued), R"("state":"cancelled")"));
    CHECK(has(client.del(running), R"("state":"cancelled")"));

    const std::string quick = location_of(client.post("/quick", ""));
    CHECK(result_of(client, quick).body() == "done");
    CHECK(has(client.del(quick), R"("state":"succeeded")"));
    CHECK(client.get(running + "/result").code() == status::conflict);
    CHECK(runs == 1);
    CHECK(server.logged.count("has one worker") == 1);
}

TEST_CASE("events follow a job to its end, and a browser is then told not to reconnect") {
    test_server server{{in_memory}};
    gate& held = server.make_gate();
    server.post("/slow", heavy, background(held.task()));
    const std::string job = server.exchange(request_text("POST", "/slow")).header("Location");
    held.wait_for_arrivals(1);
    http_client listener = server.begin(job + "/events");
    wait_until([&] { return !listener.is_quiet(); });
    held.open();
    const http_response events = listener.read();
    CHECK(events.mentions(R"("state":"running")"));
    CHECK(events.mentions(R"("state":"succeeded")"));
    CHECK(events.mentions("id: end"));
    CHECK(server.connect().get(job + "/events", "Last-Event-ID: end\r\n").status == 204);
}

TEST_CASE("a route can leave the choice to the client") {
    test_server server{{in_memory}};
    gate& held = server.make_gate();
    server.post("/maybe", heavy, background({.on_request = true}, [&](const request& req) {
                    if (req.query("slow")) {
                        held.pass();
                    }
                    return "answer";
                }));
    test_client client{server};
    CHECK(client.post("/maybe", "").body() == "answer");
    CHECK(server.metric(R"(sluice_background_jobs_submitted_total{route="POST /maybe"})") == -1);
    CHECK(client.post("/maybe", "", {{"Prefer", "Respond-Async; wait = \"60\""}}).body() == "answer");
    const response late = client.post("/maybe?slow", "", {{"Prefer", "respond-async, wait=0.01"}});
    CHECK(late.header("Preference-Applied") == "respond-async");
    held.open();
    CHECK(result_of(client, location_of(late)).body() == "answer");
}

TEST_CASE("jobs leave requests their share of the workers, and a long poll does not hold up a stop") {
    test_server server{{in_memory, {"executors.default.threads", 4}}};
    gate& held = server.make_gate();
    server.post("/slow", heavy, background(held.task()));
    server.get("/request", heavy, [] { return "served"; });
    std::string last;
    for (int count = 0; count < 6; ++count) {
        last = server.exchange(request_text("POST", "/slow")).header("Location");
    }
    held.wait_for_arrivals(2);
    CHECK(server.fetch("/request").body == "served");
    CHECK(server.metric("sluice_background_jobs_running") == 2);

    http_client waiting = server.connect();
    waiting.send(request_text("GET", last, "Prefer: wait=600\r\n"));
    server.settle();
    server.stop();
    CHECK(waiting.read().mentions(R"("state":"queued")"));
}

TEST_CASE("a job that its executor refuses waits, and is not failed") {
    test_server server{{in_memory, one_worker, {"executors.default.max_queue", 0}}};
    gate& held = server.make_gate();
    server.get("/hold", heavy, held.task());
    server.post("/job", heavy, background([] { return "ran"; }));
    const http_client holder = server.begin("/hold");
    held.wait_for_arrivals(1);
    const std::string job = server.exchange(request_text("POST", "/job")).header("Location");
    wait_until([&] { return server.jobs("refused_queue") > 0; });
    held.open();
    CHECK(server.connect().get(job + "/result", "Prefer: wait=60\r\n").body == "ran");
    CHECK(server.fetch(job).mentions(R"("attempts":1)"));
}

TEST_CASE("a job that has ended is removed after its time, and makes room") {
    test_server server{{in_memory, {"jobs.max_stored", 1}}, clock_kind::manual};
    server.post("/job", heavy, background([] {}));
    test_client client{server};
    const std::string job = location_of(client.post("/job", ""));
    CHECK(result_of(client, job).code() == status::no_content);
    CHECK(has(client.post("/job", ""), "jobs.max_stored"));
    server.clock.advance(25h);
    wait_until([&] { return client.get(job).code() == status::not_found; });
    CHECK(client.post("/job", "").code() == status::accepted);
}

TEST_CASE("what cannot be a job is refused at the start, with the cure") {
    const auto expect = [](const char* cure, auto add) {
        test_server server{{in_memory}};
        add(server);
        CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{cure}, config_error);
    };
    expect("needs an executor", [](app& served) { served.post("/a", background([] {})); });
    expect("may be a credential",
           [](app& served) { served.post("/a", heavy, background([](const header<"X-Token">&) {})); });
    expect("another .path", [](app& served) {
        served.get("/jobs/{id}", [] {});
        served.post("/a", heavy, background([] {}));
    });
    test_server own_section{{{"jobs.store", 7}}};
    CHECK(own_section.settings().get("jobs.store", 0) == 7);
    CHECK(own_section.fetch("/jobs/1").status == 404);
}

TEST_CASE("the OpenAPI document has the submission and the resource") {
    test_server server{{in_memory}};
    server.post("/job", heavy, background([] { return "text"; }));
    server.serve_openapi();
    const response document = test_client{server}.get("/openapi.json");
    for (const std::string_view part :
         {R"("202":)", "Idempotency-Key", "/jobs/{job_id}/result", "schemas/sluice.background_job"}) {
        CHECK_MESSAGE(has(document, part), part);
    }
}

}  // namespace
}  // namespace sluice::testing
