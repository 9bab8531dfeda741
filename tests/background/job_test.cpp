#include <atomic>
#include <future>
#include <mutex>

#include <sluice/server/boost_json.hpp>
#include <sluice/sluice.hpp>
#include <sluice/threadpool/cpus.hpp>

#include "background/store_thread.hpp"
#include "job_client.hpp"
#include "store_rig.hpp"

namespace sluice::testing {
namespace {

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

TEST_CASE("a running job does not keep submissions out of a route that has max_in_flight") {
    test_server server{{in_memory}};
    gate& held = server.make_gate();
    server.post("/one", {.executor = "default", .max_in_flight = 1}, background(held.task()));
    test_client client{server};
    const std::string first = location_of(client.post("/one", ""));
    held.wait_for_arrivals(1);
    CHECK(client.post("/one", "").code() == status::accepted);
    held.open();
    CHECK(result_of(client, first).code() == status::no_content);
}

TEST_CASE("a job fails if its handler throws") {
    test_server server{{in_memory}};
    server.post("/throw", heavy, background([] { throw std::runtime_error{"secret detail"}; }));
    test_client client{server};
    const std::string job = location_of(client.post("/throw", ""));
    CHECK(result_of(client, job).code() == status::internal_server_error);
    CHECK(has(client.get(job), R"("state":"failed")"));
    CHECK(!has(client.get(job), "secret"));
}

TEST_CASE("a job is behind its group's middleware, and for its principal alone") {
    test_server server{{in_memory}};
    const auto who = [](const request& req, attached<principal> user) {
        return user->name + std::string{req.header("X-Kept").value_or("")};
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

TEST_CASE("a job has every header but credentials, and reading one of those is an error that names it") {
    test_server server{{in_memory}};
    server.post(
        "/read/{name}", heavy, background([](const request& req) {
            const std::string name = req.param("name");
            return std::string{(name == "cookies" ? req.cookie("a") : req.header(name)).value_or("none")};
        }));
    test_client client{server};
    const text_pairs fields{
        {"X-Max-Tokens", "9"}, {"X-Session-Name", "n"}, {"X-Key", "k"}, {"Cookie", "a=b"}};
    const auto read = [&](const std::string& name) {
        return result_of(client, location_of(client.post("/read/" + name, "", fields)));
    };
    CHECK(read("X-Max-Tokens").body() == "9");
    CHECK(read("X-Session-Name").body() == "n");
    CHECK(read("Authorization").body() == "none");
    CHECK(read("x-key").code() == status::internal_server_error);
    CHECK(server.logged.count("the header 'x-key' is a credential") == 1);
    CHECK(read("cookies").code() == status::internal_server_error);
    CHECK(server.logged.count("the header 'Cookie' is a credential") == 1);
}

TEST_CASE("deleting a job that has ended removes it, and its key is gone until the job would have been") {
    test_server server{{in_memory}, clock_kind::manual};
    server.post("/job", heavy, background([] { return "done"; }));
    test_client client{server};
    const text_pairs key{{"Idempotency-Key", "k"}};
    for (const text_pairs& fields : {text_pairs{}, key}) {
        const std::string job = location_of(client.post("/job", "", fields));
        CHECK(result_of(client, job).body() == "done");
        CHECK(has(client.del(job), R"("state":"succeeded")"));
        CHECK(client.get(job).code() == status::not_found);
        CHECK(client.get(job + "/result").code() == status::not_found);
    }
    CHECK(client.post("/job", "", key).code() == status::gone);
    server.clock.advance(25h);
    wait_until([&] { return client.post("/job", "", key).code() == status::accepted; });
}

TEST_CASE("a submission that stays in doubt gets 504, with the address that its job may have") {
    store_rig rig{store_kind::file};
    test_server server{{{"jobs.store", rig.settings.file}}, clock_kind::manual};
    server.post("/job", heavy, background([] {}));
    CHECK(server.fetch("/jobs/none").status == 404);
    rig.lose_next(lost_call::reply);
    http_client client = server.begin("/job", "POST");
    server.logged.wait_for("cannot be used");
    server.clock.advance(jobs::max_doubt);
    const http_response answer = client.read();
    CHECK(answer.status == 504);
    CHECK(answer.header("Location").starts_with("/jobs/"));
}

/// An argument that holds up the submission that checks it.
struct held_argument {
    static inline gate* held = nullptr;

    static held_argument from_request(const request& req) {
        if (req.query("hold")) {
            held->pass();
        }
        return {};
    }
};

TEST_CASE("a submission from code returns although the app stops meanwhile") {
    test_server server{{in_memory}};
    gate& held = server.make_gate();
    held_argument::held = &held;
    server.post("/job", heavy, background([](held_argument) {}));
    server.start();
    auto location = std::async(std::launch::async, [&] { return server.submit({.target = "/job?hold"}); });
    held.wait_for_arrivals(1);
    const std::jthread stopper{[&] {
        server.stop();
        server.wait();
    }};
    wait_until([&] {
        try {
            return server.submit({.target = "/job"}).empty();
        } catch (const std::logic_error&) {
            return true;
        }
    });
    held.open();
    CHECK(location.get().starts_with("/jobs/"));
}

TEST_CASE("a submission that a forced stop cuts off does not get 503, as it may be stored") {
    test_server server{{in_memory, {"server.drain_grace_ms", 1}}};
    gate& held = server.make_gate();
    held_argument::held = &held;
    server.post("/job", heavy, background([](held_argument) {}));
    http_client client = server.connect();
    client.send(
        request_text("POST", "/job?hold", "", std::string(5000, 'x')));  // Too long for an I/O thread.
    held.wait_for_arrivals(1);
    server.stop();
    CHECK(client.read().mentions("may have taken effect"));
}

TEST_CASE("a watcher is looked at only when its job changes, in whichever process") {
    store_rig::for_each_kind([](store_kind kind) {
        store_rig rig{kind};
        auto own = rig.open();
        add_one(*own, make_job("quiet"));
        add_one(*own, make_job("changing"));
        const auto other = kind == store_kind::memory ? nullptr : rig.open();
        std::atomic<int> looks = 0;
        std::atomic<int> ticks = 0;
        metrics registry;
        jobs::store_thread store{std::move(own), "", registry, {}};
        store.start([&](bool is_tick) {
            ticks += is_tick ? 1 : 0;
            return false;
        });
        test_server server;
        const jobs::store_thread::status_predicate has_ended = [&](const jobs::job_status& job) {
            ++looks;
            return job.has_ended();
        };
        server.get("/watch/{id}", [&](path<"id"> id) -> task<> { co_await store.watch(*id, has_ended, 1h); });
        http_client quiet = server.begin("/watch/quiet");
        http_client changing = server.begin("/watch/changing");
        wait_until([&] { return looks == 2; });
        wait_until([&, later = ticks + 2] { return ticks >= later; });
        if (other) {
            other->cancel("changing");
            other->commit();
        } else {
            store.post([&] { store.transact([](jobs::job_store& same) { same.cancel("changing"); }); });
        }
        CHECK(changing.read().status == 204);
        CHECK(looks == 3);
        store.end_watches();
        CHECK(quiet.read().status == 204);
    });
}

TEST_CASE("a long poll ends when its client leaves") {
    test_server server{{in_memory}, clock_kind::manual};
    gate& held = server.make_gate();
    server.post("/slow", heavy, background(held.task()));
    const std::string job = server.exchange(request_text("POST", "/slow")).header("Location");
    held.wait_for_arrivals(1);
    http_client waiting = server.connect();
    waiting.send(request_text("GET", job, "Prefer: wait=3600\r\n"));
    server.settle();
    waiting.half_close();
    CHECK(waiting.read_to_end().find(R"("state":"running")") != std::string::npos);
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

TEST_CASE("unless threads is set, requests have all the workers while jobs run") {
    for (const char* backend : {"priority", "sharded", "host"}) {
        CAPTURE(backend);
        test_server server{std::in_place, settings{{"server.port", 0},
                                                   {"server.io_threads", 1},
                                                   in_memory,
                                                   {"executors.default.backend", backend}}};
        gate& job = server.make_gate();
        gate& requests = server.make_gate();
        server.post("/job", heavy, background(job.task()));
        server.get("/request", heavy, requests.task());
        CHECK(server.exchange(request_text("POST", "/job")).status == 202);
        job.wait_for_arrivals(1);
        std::vector<http_client> clients;
        while (clients.size() < threadpool::available_parallelism()) {
            clients.push_back(server.begin("/request"));
            requests.wait_for_arrivals(clients.size());
        }
        CHECK(server.logged.count("has one worker") == 0);
    }
}

TEST_CASE("a threads that is set bounds jobs and requests together, also from a reload on") {
    const settings unset{{"server.port", 0}, {"server.io_threads", 1}, in_memory};
    const settings one{{"server.port", 0}, {"server.io_threads", 1}, in_memory, one_worker};
    bool reloads = false;
    SUBCASE("from the start") {}
    SUBCASE("by a reload") {
        reloads = true;
    }
    std::atomic<int> running = 0;
    test_server server{std::in_place, reloads ? unset : one};
    gate& held = server.make_gate();
    server.post("/job", heavy, background([&] {
                    ++running;
                    held.pass();
                    --running;
                }));
    server.get("/request", heavy, [&] { return std::to_string(running); });
    CHECK(server.exchange(request_text("POST", "/job")).status == 202);
    held.wait_for_arrivals(1);
    if (reloads) {
        server.reload(one);
    }
    http_client client = server.begin("/request");
    CHECK(server.metric(R"(sluice_executor_queue_length{executor="default"})") == 1);
    held.open();
    CHECK(client.read().body == "0");
}

TEST_CASE("the store does not begin the work of a client that has left") {
    store_rig rig{store_kind::memory};
    metrics registry;
    jobs::store_thread store{rig.open(), "", registry, {}};
    store.start([](bool) { return false; });
    test_server server;
    gate& busy = server.make_gate();
    std::atomic<int> changes = 0;
    server.get("/cancel/{id}", [&](path<"id"> id) -> task<> {
        co_await store.change(&jobs::job_store::cancel, *id);
        ++changes;
    });
    server.get("/add/{id}", [&](path<"id"> id) -> task<> {
        const auto slot = co_await store.slot_to_add(1);
        task<jobs::receipt> adding = store.add(make_job(*id));
        co_await std::move(adding);
    });
    server.get("/state/{id}", [&](path<"id"> id) -> task<std::string> {
        const std::optional<jobs::job_status> job = co_await store.watch(*id, nullptr, {});
        co_return job && job->has_ended() ? "ended" : "queued";
    });
    CHECK(server.fetch("/add/first").status == 204);
    store.post(busy.task());
    busy.wait_for_arrivals(1);
    for (int count = 0; count < 5; ++count) {  // Some have a slot by then, and some wait for one.
        server.begin("/cancel/first").reset();
    }
    server.settle();
    http_client adding = server.begin("/add/second");
    busy.open();
    CHECK(adding.read().status == 204);
    CHECK(server.fetch("/state/first").body == "queued");
    CHECK(changes == 0);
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

TEST_CASE("a submission is listed with the errors of its arguments, and not with those of its result") {
    test_server server{{in_memory}};
    server.post("/job", heavy, background([](const header<"X-Name">&) { return file{"report.csv"}; }));
    server.post("/either", heavy, background({.on_request = true}, [] { return std::optional{"text"}; }));
    server.serve_openapi();
    const auto document = from_json<boost::json::value>(test_client{server}.get("/openapi.json").body());
    const auto lists = [&](const std::string& operation, std::string_view code) {
        return document.at_pointer("/paths/" + operation + "/responses").as_object().contains(code);
    };

    CHECK(lists("~1job/post", "400"));
    CHECK_FALSE(lists("~1job/post", "404"));
    CHECK(lists("~1either/post", "404"));
    CHECK(lists("~1jobs~1{job_id}~1result/get", "404"));
}

TEST_CASE("a store in memory stays within the budget of memory") {
    test_server server{{in_memory, {"limits.memory_bytes", 4'000'000}}};
    server.post("/keep", heavy, background([](const request& req) { return std::string{req.body()}; }));
    const std::string body(300'000, 'x');
    int accepted = 0;
    for (int count = 0; count < 20; ++count) {
        accepted += server.connect().post("/keep", body).status == 202 ? 1 : 0;
    }
    CHECK(accepted >= 1);
    CHECK(accepted <= 10);
    wait_until([&] { return server.metric(R"(sluice_memory_held_bytes{use="jobs"})") >= 300'000; });
}

}  // namespace
}  // namespace sluice::testing
