#include <atomic>
#include <mutex>

#include "job_client.hpp"

namespace sluice::testing {
namespace {

struct listed_jobs {
    std::vector<background_job> jobs;
    std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(listed_jobs, (), (jobs, next))

const text_pairs as_ada{{"Authorization", "Bearer a"}};
const text_pairs as_bob{{"Authorization", "Bearer b"}};

/// Follows `next` to the last page.
std::vector<std::string> all_listed(test_client& client, std::string target, const text_pairs& fields) {
    std::vector<std::string> locations;
    while (!target.empty()) {
        const auto page = from_json<listed_jobs>(client.get(target, fields).body());
        for (const background_job& each : page.jobs) {
            locations.push_back("/jobs/" + each.id);
        }
        target = page.next.value_or("");
    }
    return locations;
}

TEST_CASE("a caller lists its own jobs in pages, and code lists everybody's") {
    test_server server{{in_memory}};
    auto guarded = server.group("", bearer_auth({.tokens = {{"ada", "a"}, {"bob", "b"}}}));
    guarded.post("/good", heavy, background([] {}));
    guarded.post("/bad", heavy, background([] { return status::conflict; }));
    test_client client{server};
    std::vector<std::string> newest_first;
    for (const char* route : {"/good", "/bad", "/good", "/good", "/bad"}) {
        newest_first.insert(newest_first.begin(), location_of(client.post(route, "", as_ada)));
        result_of(client, newest_first.front(), as_ada);
    }
    const std::string of_bob = location_of(client.post("/good", "", as_bob));

    CHECK(all_listed(client, "/jobs?limit=2", as_ada) == newest_first);
    CHECK(all_listed(client, "/jobs", as_bob) == std::vector{of_bob});
    const std::vector failed{newest_first[0], newest_first[3]};
    CHECK(all_listed(client, "/jobs?state=failed&limit=1", as_ada) == failed);
    CHECK(all_listed(client, "/jobs?route=/bad", as_ada) == failed);
    CHECK(all_listed(client, "/jobs?route=POST+/bad", as_ada) == failed);
    for (const char* bad : {"page=x", "page=-1", "limit=0", "limit=1001", "state=done"}) {
        CHECK_MESSAGE(client.get(std::string{"/jobs?"} + bad, as_ada).code() == status::bad_request, bad);
    }

    const job_page first = server.list_jobs({.limit = 4});
    CHECK(first.jobs.at(0).owner == "bob");
    const job_page last = server.list_jobs({.limit = 4, .page = first.next});
    CHECK(last.jobs.size() == 2);
    CHECK(last.next.empty());
    CHECK(server.list_jobs({.owner = "ada", .state = background_job_state::succeeded}).jobs.size() == 3);
    CHECK(server.remove_job(of_bob));
    CHECK(!server.remove_job(of_bob));
    CHECK(!server.find_job(of_bob));
    CHECK(server.list_jobs({.owner = "bob"}).jobs.empty());
}

TEST_CASE("a caller without an identity has no list, and an application's own route keeps its place") {
    test_server server{{in_memory}};
    server.post("/job", heavy, background([] {}));
    server.post("/other", heavy, background({.path = "/exports"}, [] {}));
    server.get("/exports", [] { return "mine"; });
    test_client client{server};
    location_of(client.post("/job", ""));
    CHECK(client.get("/jobs").code() == status::forbidden);
    CHECK(client.get("/exports").body() == "mine");
}

TEST_CASE("an idempotent job is tried again after pauses that double, unless the fault is its client's") {
    test_server server{{in_memory}, clock_kind::manual};
    const auto flaky = [](const current_job& job) {
        return job.attempt < 3 ? throw std::runtime_error{"not yet"} : job.id;
    };
    server.post("/flaky", repeatable, background({.retry_pause = 1min}, flaky));
    server.post("/once", heavy, background(flaky));
    server.post("/refused", repeatable, background([] { throw problem{status::not_found}; }));
    test_client client{server};
    for (const char* route : {"/once", "/refused"}) {
        const std::string job = location_of(client.post(route, ""));
        CHECK(result_of(client, job).code() >= status::not_found);
        CHECK(server.find_job(job).value().attempts == 1);
    }
    const std::string job = location_of(client.post("/flaky", ""));
    for (const int attempt : {1, 2}) {
        job_info now;
        wait_until([&] { return (now = server.find_job(job).value()).attempts == attempt && now.due_at; });
        CHECK(now.state == background_job_state::queued);
        CHECK(std::chrono::round<std::chrono::minutes>(now.due_at.value() - now.started_at.value()) ==
              attempt * 1min);
        server.clock.advance(attempt * 1min + 1s);
    }
    wait_until([&] { return server.find_job(job).value().ended_at.has_value(); });
    CHECK("/jobs/" + std::string{result_of(client, job).body()} == job);
}

TEST_CASE("only a job that has failed can be retried, and it then has its request") {
    test_server server{{in_memory}};
    server.post("/third", heavy, background([](const request& req, const current_job& job) {
                    return job.attempt < 3 ? throw problem{status::conflict} : std::string{req.body()};
                }));
    test_client client{server};
    const std::string job = location_of(client.post("/third", "the body"));
    CHECK(result_of(client, job).code() == status::conflict);
    CHECK(location_of(client.post(job + "/retry", "")) == job);
    CHECK(result_of(client, job).code() == status::conflict);
    CHECK(server.retry_job(job));
    CHECK(result_of(client, job).body() == "the body");
    CHECK(!server.retry_job(job));
    CHECK(client.post(job + "/retry", "").code() == status::conflict);
}

TEST_CASE("a job for a later time waits for it, and holds up no other") {
    test_server server{{in_memory}, clock_kind::manual};
    server.post("/job", heavy, background([] {}));
    test_client client{server};
    const std::string first = server.submit({.target = "/job"});
    const auto due = server.find_job(first).value().created_at + 1h;
    const std::string later = server.submit({.target = "/job", .not_before = due});
    CHECK(result_of(client, server.submit({.target = "/job"})).code() == status::no_content);
    CHECK(server.find_job(later).value().due_at == due);
    server.clock.advance(61min);
    wait_until([&] { return server.find_job(later).value().ended_at.has_value(); });
    CHECK(server.find_job(later).value().started_at >= due);
}

TEST_CASE("a hook hears of every end, and is called again if it throws") {
    std::mutex mutex;
    std::vector<job_info> heard;
    const auto count = [&] {
        const std::scoped_lock lock{mutex};
        return heard.size();
    };
    const auto hear = [&](const job_info& job) {
        const std::scoped_lock lock{mutex};
        heard.push_back(job);
        if (heard.size() == 1) {
            throw std::runtime_error{"the webhook is down"};
        }
    };
    test_server server{{in_memory}, clock_kind::manual};
    const auto webhook = [](const request& req) { return req.query("hook").value_or(""); };
    server.post("/job", heavy, background({.note = webhook, .on_end = hear}, [] {}));
    const test_client client{server};
    const std::string job = server.submit({.target = "/job?hook=there", .principal = "ada"});
    wait_until([&] { return server.logged.count("the webhook is down") == 1; });
    CHECK(server.remove_job(job));
    server.clock.advance(2s);
    wait_until([&] { return count() == 2; });
    CHECK(server.remove_job(
        server.submit({.target = "/job", .not_before = std::chrono::system_clock::now() + 1000h})));
    wait_until([&] { return server.clock.advance(1s), count() == 3; });

    const std::scoped_lock lock{mutex};
    CHECK("/jobs/" + heard[1].id == job);
    CHECK(heard[1].state == background_job_state::succeeded);
    CHECK(heard[1].owner == "ada");
    CHECK(heard[1].note == "there");
    CHECK(heard[2].state == background_job_state::cancelled);
}

}  // namespace
}  // namespace sluice::testing
