#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::fuzz {

/// A parser or decoder of ours, with what must hold whatever it is given.
struct target {
    std::string_view name;
    /// Throws if a property is broken.
    void (*check)(std::string_view input);
    /// Valid inputs to start from, and inputs that once showed a fault.
    std::vector<std::string> samples;
};

/// No handler takes it for one of its own exceptions.
struct broken_property : std::logic_error {
    using std::logic_error::logic_error;
};

inline void expect(bool holds, std::string_view property) {
    if (!holds) {
        throw broken_property{std::string{property}};
    }
}

target answers_target();
target answers2_target();
target cgroups_target();
target codings_target();
target cookies_target();
target fields_target();
target http1_target();
target http2_target();
target jobs_target();
target json_target();
target locations_target();
target logs_target();
target messages_target();
target multipart_target();
target paths_target();
target preambles_target();
target proxies_target();
target ranges_target();
target scenarios_target();
target schedules_target();
target settings_target();
target urls_target();
target values_target();
target variables_target();
target websocket_target();

inline auto all_targets() {
    return std::array{
        http1_target(),     urls_target(),    multipart_target(), cookies_target(),   ranges_target(),
        fields_target(),    json_target(),    settings_target(),  jobs_target(),      websocket_target(),
        values_target(),    codings_target(), answers_target(),   answers2_target(),  proxies_target(),
        locations_target(), http2_target(),   preambles_target(), messages_target(),  schedules_target(),
        paths_target(),     logs_target(),    scenarios_target(), variables_target(), cgroups_target()};
}

}  // namespace sluice::fuzz
