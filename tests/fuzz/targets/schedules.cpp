#include <sluice/settings/options.hpp>

#include "background/cron.hpp"
#include "targets/target.hpp"

namespace sluice::fuzz {
namespace {

void check_schedules(std::string_view input) {
    using namespace std::chrono;
    std::optional<detail::jobs::cron> times;
    try {
        times.emplace(input, detail::jobs::load_zone(""));
    } catch (const config_error&) {
        return;
    }
    const sys_seconds from =
        sys_days{2027y / 1 / 1} + seconds{std::hash<std::string_view>{}(input) % 40'000'000};
    const sys_seconds next = times->next_after(from).value_or(from);
    expect(next > from && floor<minutes>(next) == next, "a valid schedule has a next minute");
    expect(times->next_after(next - 1s) == next, "the next run does not depend on when it is asked for");
}

}  // namespace

target schedules_target() {
    return {"schedules",
            check_schedules,
            {"*/15 9-17 * * mon-fri", "0 0 29 feb *", "5,10 3 1-7/2 1,6 7", "@daily"}};
}

}  // namespace sluice::fuzz
