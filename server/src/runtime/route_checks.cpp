#include "runtime/route_checks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/background.hpp>

namespace sluice::detail {

/// Where a light route awaits its steps is not known, but its affinity matters only where there is state.
std::vector<executor*> executors_for_affinity(const route& target, const executor_set& executors) {
    std::vector<executor*> all = target.options.affinity ? executors.all() : std::vector<executor*>{};
    std::erase_if(all, [&](const executor* each) {
        return target.executor ? target.executor != each : !has_worker_state(*each);
    });
    return all;
}

void check_routes(const service& served, const executor_set& executors, const options& section,
                  const executor_set::plan& plan) {
    for (const route& each : served.routes.all()) {
        const std::string name = each.options.executor.value_or("");
        const bool is_remote = plan.remote.contains(name);
        const bool is_job = each.handler.background && !each.handler.background->options.on_request;
        if (const std::string& why =
                is_remote && !is_job ? each.needs.reason_not_to_store() : each.needs.local_only_reason;
            !why.empty() && (is_remote || plan.isolated.contains(name))) {
            section.section(name).reject(
                "backend",
                fmt::format("cannot run {}: {}, or give the route an executor whose workers are threads",
                            each.name(), why));
        }
        const std::vector<executor*> placed = executors_for_affinity(each, executors);
        const auto ignores = [&](const executor* target) {
            return plan.without_affinity.contains(target->name());
        };
        if (!placed.empty() && std::ranges::all_of(placed, ignores)) {
            served.log.warn(
                fmt::format("{0} has an affinity, but the backend of executor '{1}' ignores that. Set "
                            "executors.{1}.backend = \"sharded\", or remove the option",
                            each.name(), placed.front()->name()));
        }
        if (each.options.priority && plan.without_priorities.contains(name)) {
            served.log.warn(
                fmt::format("{0} has a priority, but the backend of executor '{1}' ignores priorities. Set "
                            "executors.{1}.backend = \"priority\", or remove the option",
                            each.name(), name));
        }
    }
}

}  // namespace sluice::detail
