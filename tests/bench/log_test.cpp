#include <sstream>

#include <fmt/format.h>

#include <sluice/sluice.hpp>

#include "load/scenario.hpp"
#include "logs/scenario_from_log.hpp"
#include "server_support/test_server.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::bench {
namespace {

using namespace std::literals;

scenario scenario_for(const std::string& log, const std::string& bodies = {}) {
    std::istringstream lines{log};
    return scenario::read(settings::from_toml(scenario_from_log(lines, bodies)), true);
}

TEST_CASE("a service's own log gives its routes, their mix, and which are heavy") {
    for (const access_log_format format : {access_log_format::text, access_log_format::json}) {
        std::string log = "[info] the transport is epoll\n";
        {
            testing::test_server server;
            server.use(access_log({.format = format, .write = [&log](std::string_view line) {
                                       log += fmt::format("Jan 01 shop[7]: {}\r\n", line);
                                   }}));
            server.post("/render/{id}", {.executor = "default"}, [] {});
            testing::http_client client = server.connect();
            for (int index = 0; index < 30; ++index) {
                client.get(fmt::format("/say/word{}", std::string(static_cast<std::size_t>(index), 'x')));
                client.get(R"(/hello?q="a=b\\)", "User-Agent: time=1 method=PUT\r\n");
                client.get("/missing");
                if (index % 3 == 0) {
                    client.post("/render/" + std::to_string(index), "body");
                }
            }
        }
        log += "time=2000-01-01T00:00:00.000Z method=GET target=/hello status=200\ntime=2000-01-01T00:0";
        const testing::temporary_folder bodies;
        std::filesystem::create_directory(bodies / "post_render_id");
        bodies.write("post_render_id/b", "second");
        bodies.write("post_render_id/a", "first");
        bodies.write("post_render_id/.hidden", "never");

        const std::vector<route_load> routes = scenario_for(log, bodies.path()).routes;
        REQUIRE(routes.size() == 3);
        CHECK(routes[0].name == "get_hello");
        CHECK(routes[1].name == "get_say_id");
        CHECK(routes[1].paths.size() == 30);
        CHECK((routes[0].light && routes[1].light && !routes[2].light));
        CHECK(routes[2].method == "POST");
        CHECK(std::string{routes[2].body_of(0)}.append(routes[2].body_of(1)).append(routes[2].body_of(2)) ==
              "firstsecondfirst");
    }
}

TEST_CASE("the rare routes of a long log keep their proportions") {
    const std::vector<route_load> routes =
        scenario_for(
            "time=2026-01-01T00:00:00.000Z method=GET target=/once status=200\n"
            "time=2026-01-01T12:00:00.000Z method=GET target=/twice status=200\n"
            "time=2026-01-02T00:00:00.000Z method=GET target=/twice status=200\n")
            .routes;
    CHECK(routes.at(1).rate / routes.at(0).rate == doctest::Approx(2).epsilon(0.001));
}

TEST_CASE("a route's rate is its count over the log's time, and its paths are a bounded sample") {
    std::string log;
    for (int index = 0; index <= 1000; ++index) {
        log += fmt::format("time=2026-01-01T00:00:{:02}.000Z method=GET target=/{}/{} status=200\n",
                           index / 100, index % 4 == 0 ? "rare" : "usual", index);
    }
    const std::vector<route_load> routes = scenario_for(log).routes;
    CHECK(routes.at(0).rate == doctest::Approx(25.1));
    CHECK(routes.at(1).rate == doctest::Approx(75));
    CHECK(routes.at(1).paths.size() == 100);
    CHECK_FALSE(routes.at(0).light);
    CHECK_THROWS_WITH_AS(scenario_for("127.0.0.1 - - [01/Jan/2026] \"GET /\"\n"),
                         doctest::Contains{"1 other lines"}, config_error);
}

}  // namespace
}  // namespace sluice::bench
