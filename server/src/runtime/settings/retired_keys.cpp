#include "runtime/settings/retired_keys.hpp"

#include <array>
#include <string_view>

#include <fmt/format.h>

namespace sluice::detail {
namespace {

/// A key of each section in `family`.
struct retired_key {
    std::string_view family;
    std::string_view key;
    std::string_view upgrade_step;
};

constexpr std::array retired_keys{
    retired_key{"executors", "admission",
                "Remove it: an executor is always fair. For the order of arrival within a route, give it a "
                ".client that "
                "names one caller. To ignore callers' deadlines, set limits.caller_deadlines = false"},
};

}  // namespace

void accept_retired_keys(const options& all, const async::logger& log) {
    for (const auto& [family, key, upgrade_step] : retired_keys) {
        for (const std::string& name : all.section(family).sections()) {
            if (const options section = all.section(family).section(name); section.contains(key)) {
                section.allow(key);
                log.warn(fmt::format("{}.{} has no effect any more. {}", section.name(), key, upgrade_step));
            }
        }
    }
}

}  // namespace sluice::detail
