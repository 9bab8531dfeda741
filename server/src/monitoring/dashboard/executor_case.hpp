#pragma once

#include <algorithm>

#include "monitoring/dashboard/diagnosis.hpp"

namespace sluice::detail {

/// One executor, as the findings about it see it.
struct executor_case {
    const snapshot::executor_view& workers;
    const router& routes;

    /// sluice's own executors have no settings.
    [[nodiscard]] bool is_configurable() const noexcept { return !workers.name.starts_with("light/"); }
    [[nodiscard]] bool has(const route_failures& failed, failure_cause cause) const noexcept {
        return failed.what.cause == cause && failed.what.source == workers.name;
    }
    [[nodiscard]] bool was_late_for(const route_failures& failed) const noexcept {
        return has(failed, failure_cause::handler) && failed.were_late();
    }
    /// Whether all its work could run in other processes, which steps and some routes cannot.
    [[nodiscard]] bool can_leave_process(bool for_redis) const {
        return is_configurable() && std::ranges::none_of(routes.all(), [&](const route& each) {
                   if (each.options.executor != workers.name) {
                       return std::ranges::count(workers.routes, each.name(), &snapshot::route_share::route) >
                              0;
                   }
                   return !(for_redis ? each.needs.reason_not_to_store() : each.needs.local_only_reason)
                               .empty();
               });
    }
};

/// Refusals or a standing queue now, or failures in its queue in the last minute.
void find_overload(diagnosis& found, const executor_case& subject, bool are_cpus_busy);

}  // namespace sluice::detail
