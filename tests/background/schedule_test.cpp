#include <fmt/chrono.h>

#include "background/cron.hpp"
#include "job_client.hpp"
#include "store_rig.hpp"

namespace sluice::testing {
namespace {

/// The three runs after the start of that day, in UTC.
std::string runs_of(std::string_view expression, std::chrono::year_month_day day,
                    std::string_view zone = {}) {
    const jobs::cron times{expression, jobs::load_zone(zone)};
    std::chrono::sys_seconds time = std::chrono::sys_days{day};
    std::string runs;
    for (int count = 0; count < 3; ++count) {
        time = times.next_after(time).value();
        runs += fmt::format("{}{:%m-%d %H:%M}", count > 0 ? ", " : "",
                            fmt::gmtime(time.time_since_epoch().count()));
    }
    return runs;
}

TEST_CASE("a cron expression names its times") {
    constexpr auto friday = std::chrono::year{2027} / 1 / 1;
    CHECK(runs_of("*/20 3 * * *", friday) == "01-01 03:00, 01-01 03:20, 01-01 03:40");
    CHECK(runs_of(" 05\t9,17  * * Mon-FRI\r\n", friday) == "01-01 09:05, 01-01 17:05, 01-04 09:05");
    CHECK(runs_of("0 0 * * 7", friday) == runs_of("@weekly", friday));
    CHECK(runs_of("0 1 * * fri-sun", friday) == "01-01 01:00, 01-02 01:00, 01-03 01:00");
    CHECK(runs_of("0 0 31 * *", friday) == "01-31 00:00, 03-31 00:00, 05-31 00:00");
    CHECK(runs_of("0 0 5 * monday", friday) == "01-04 00:00, 01-05 00:00, 01-11 00:00");
    CHECK(runs_of("0 0 29 feb *", friday) == "02-29 00:00, 02-29 00:00, 02-29 00:00");
}

#ifdef SLUICE_WITH_CCTZ
TEST_CASE("a change of the clocks neither skips nor doubles a run") {
    constexpr auto spring = std::chrono::year{2027} / 3 / 27;
    constexpr auto autumn = std::chrono::year{2027} / 10 / 30;
    CHECK(runs_of("30 2 * * *", spring, "Europe/Berlin") == "03-27 01:30, 03-28 01:00, 03-29 00:30");
    CHECK(runs_of("30 2 * * *", autumn, "Europe/Berlin") == "10-30 00:30, 10-31 00:30, 11-01 01:30");
    CHECK(runs_of("30 * * * *", std::chrono::year{2027} / 10 / 31, "Europe/Berlin") ==
          "10-31 00:30, 10-31 01:30, 10-31 02:30");
}
#endif

TEST_CASE("a mistake in a schedule is named") {
    test_server server{{in_memory}};
    for (const auto& mistake : text_pairs{{"* * * *", "needs five"},
                                          {"0 0 0 * * *", "needs five"},
                                          {"60 * * * *", "the minute \"60\""},
                                          {"*/0 * * * *", "the step"},
                                          {"0 5-3 * * *", "runs backwards"},
                                          {"0 0 * smarch *", "the month"},
                                          {"0 0 30 2 *", "such a day"}}) {
        CHECK_THROWS_WITH_AS(server.schedule(mistake.first, {}), doctest::Contains{mistake.second.c_str()},
                             config_error);
    }
    CHECK_THROWS_WITH_AS(server.schedule("@daily", {}, "Mars/Olympus"), doctest::Contains{"Mars/Olympus"},
                         config_error);
    CHECK_THROWS_WITH_AS(server.schedule("@daily", {.headers = {{"idempotency-key", "1"}}}),
                         doctest::Contains{"Idempotency-Key"}, config_error);
    server.schedule("@daily", {.target = "/nowhere"});
    CHECK_THROWS_WITH_AS(server.start(), doctest::Contains{"no background route"}, config_error);
}

TEST_CASE("a schedule submits its job, and makes up missed runs by one") {
    test_server server{{in_memory, {"jobs.keep_ms", 1'000'000'000}}, clock_kind::manual};
    server.post("/tidy", heavy, background([] {}));
    server.schedule("@hourly", {.target = "/tidy", .principal = "clock"});
    const test_client client{server};
    const auto hours_of_runs = [&] {
        std::vector<std::chrono::sys_time<std::chrono::hours>> newest_first;
        for (const job_info& each : server.list_jobs({.owner = "clock", .limit = 1000}).jobs) {
            newest_first.push_back(std::chrono::floor<std::chrono::hours>(each.created_at));
        }
        return newest_first;
    };
    wait_until([&] { return server.clock.advance(1min), !hours_of_runs().empty(); });
    const auto before = hours_of_runs().front();
    server.clock.advance(10h);
    wait_until([&] { return server.clock.advance(1min), hours_of_runs().front() >= before + 12h; });
    const auto hours = hours_of_runs();
    CHECK((std::ranges::adjacent_find(hours) == hours.end()));
}

TEST_CASE("schedules that differ only in a header both run") {
    test_server server{{in_memory, {"jobs.keep_ms", 1'000'000'000}}, clock_kind::manual};
    std::array<std::atomic<int>, 2> runs{};
    server.post("/tidy", heavy,
                background([&](const request& req) { ++runs[req.header("X-Tenant") == "a" ? 0 : 1]; }));
    for (const char* tenant : {"a", "b"}) {
        server.schedule("@hourly", {.target = "/tidy", .headers = {{"X-Tenant", tenant}}});
    }
    const test_client client{server};
    wait_until([&] { return server.clock.advance(1min), runs[0] > 0 && runs[1] > 0; });
    CHECK(server.list_jobs({}).jobs.size() >= 2);
}

TEST_CASE("every store takes a scheduled run once") {
    store_rig::for_each_kind([](store_kind kind) {
        store_rig rig{kind};
        const auto store = rig.open();
        const jobs::timestamp due = store->times_of_schedule("nightly").last_run + 1h;
        const auto run = [&](std::string id, jobs::timestamp time) {
            jobs::new_job job = make_job(std::move(id));
            job.run = {"nightly", time};
            return add_one(*store, job);
        };
        CHECK(run("first", due) == jobs::verdict::stored);
        CHECK(run("of another process", due) == jobs::verdict::key_spent);
        CHECK(store->times_of_schedule("nightly").last_run == due);
        CHECK(run("next", due + 1h) == jobs::verdict::stored);
    });
}

}  // namespace
}  // namespace sluice::testing
