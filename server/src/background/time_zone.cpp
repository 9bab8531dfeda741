#include <fmt/format.h>

#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "background/cron.hpp"

#ifdef SLUICE_WITH_CCTZ
#include <cctz/time_zone.h>
#endif

namespace sluice::detail::jobs {

zone_rules load_zone(std::string_view name) {
    name = trim(name);
    if (name.empty() || equals_ignoring_case(name, "UTC")) {
        return [](std::chrono::local_seconds shown) {
            const std::chrono::sys_seconds moment{shown.time_since_epoch()};
            return zone_moments{moment, moment};
        };
    }
#ifdef SLUICE_WITH_CCTZ
    cctz::time_zone zone;
    if (!cctz::load_time_zone(std::string{name}, &zone)) {
        throw config_error{
            fmt::format("there is no time zone {:?}. Name it as in \"Europe/Berlin\", and see that the "
                        "package tzdata is installed",
                        name)};
    }
    return [zone](std::chrono::local_seconds shown) {
        const cctz::time_zone::civil_lookup found =
            zone.lookup(cctz::civil_second{} + shown.time_since_epoch().count());
        return found.kind == cctz::time_zone::civil_lookup::SKIPPED ? zone_moments{found.trans, found.trans}
                                                                    : zone_moments{found.pre, found.post};
    };
#else
    throw config_error{
        fmt::format("the time zone {:?} needs cctz, but sluice was built without it; configure it with "
                    "-DSLUICE_WITH_CCTZ=ON",
                    name)};
#endif
}

}  // namespace sluice::detail::jobs
