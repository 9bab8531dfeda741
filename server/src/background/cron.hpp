#pragma once

#include <bitset>
#include <chrono>
#include <functional>
#include <optional>
#include <string_view>

namespace sluice::detail::jobs {

/// The moments at which a zone's clocks show a time. They differ for a time that is shown twice. For one that
/// is skipped, both are the moment of the change.
struct zone_moments {
    std::chrono::sys_seconds first;
    std::chrono::sys_seconds last;
};
using zone_rules = std::function<zone_moments(std::chrono::local_seconds)>;

/// A name of the time zone database, or empty for UTC. Throws `config_error`.
[[nodiscard]] zone_rules load_zone(std::string_view name);

/// A cron expression in a time zone.
class cron {
public:
    /// Throws `config_error`, also for one that names no day that exists.
    cron(std::string_view expression, zone_rules zone);

    [[nodiscard]] std::optional<std::chrono::sys_seconds> next_after(std::chrono::sys_seconds time) const;

private:
    using values = std::bitset<60>;

    [[nodiscard]] bool has_day(std::chrono::local_days day) const noexcept;

    zone_rules zone_;
    values minutes_;
    values hours_;
    values days_;
    values months_;
    values weekdays_;
    /// If both a day and a weekday are named, either is enough.
    bool takes_either_day_ = false;
};

}  // namespace sluice::detail::jobs
