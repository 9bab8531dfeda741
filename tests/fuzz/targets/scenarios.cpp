#include <sstream>

#include <sluice/server/settings.hpp>

#include "load/scenario.hpp"
#include "logs/scenario_from_log.hpp"
#include "targets/target.hpp"

namespace sluice::fuzz {
namespace {

void check_plan(const bench::scenario& plan) {
    expect(!plan.routes.empty() && plan.duration.count() > 0, "a scenario has something to do");
    for (const bench::route_load& route : plan.routes) {
        expect(route.rate > 0, "a route has a rate");
        expect((route.method + std::string{route.path_of(1)}).find_first_of(" \r\n") == std::string::npos,
               "a route fits a request line");
    }
}

void check_scenarios(std::string_view input) {
    std::string made;
    try {
        // Those keys would read this machine's files.
        if (input.find("body_f") == std::string_view::npos) {
            check_plan(bench::scenario::read(settings::from_toml(input), false));
        }
    } catch (const config_error&) {  // NOLINT(bugprone-empty-catch): it is refused
    }
    try {
        std::istringstream log{std::string{input}};
        made = bench::scenario_from_log(log, "");
    } catch (const config_error&) {
        return;
    }
    check_plan(bench::scenario::read(settings::from_toml(made), true));
}

}  // namespace

target scenarios_target() {
    return {"scenarios",
            check_scenarios,
            {"url = 'localhost:80/a'\nduration = '2s'\nheaders = ['A: b']\n[routes.one]\nrate = 5\n"
             "paths = ['/a b', 'c']\nmax_p99 = '1.5ms'\n[clients.x]\nroutes = ['one']\nscale = 2\n",
             "time=2027-01-02T03:04:05.678Z method=GET target=\"/users/17?a=b\" status=200 queue_ms=0.1\n"
             R"({"time":"2027-01-02T03:04:06Z","method":"PUT","target":"/a/\u00e9","status":503})"}};
}

}  // namespace sluice::fuzz
