#pragma once

#include <set>

#include <sluice/executor/detail/executor_set.hpp>

#include "executor_state.hpp"

namespace sluice::detail {

struct executor_set::plan::part {
    std::string name;
    std::unique_ptr<installed_backend> backend;
    std::vector<effective_option> backend_settings;
    queue_policy policy;
    std::string state_version;
    std::shared_ptr<warm_up> readiness;
    /// The executor that runs its jobs when no remote worker can.
    std::string fallback;
    /// How many workers the backend starts at once, and prepares with `on_worker_start`.
    std::size_t eager_workers = 0;

    void start(bool with_processes) const {
        if (!with_processes) {
            backend->processes.reset();
        }
        readiness->processes = backend->processes.get();
        backend->start();
    }
    void await_workers() const { readiness->wait_for(eager_workers); }
};

/// The names that `section` defines, after objecting if `name` is not among them and needs to be.
std::set<std::string> require_executor(const options& section, const std::string& name,
                                       std::string_view user);

}  // namespace sluice::detail
