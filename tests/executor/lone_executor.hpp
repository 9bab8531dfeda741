#pragma once

#include <sluice/async/scheduler.hpp>
#include <sluice/executor/detail/executor_set.hpp>

namespace sluice::testing {

/// The executor `default`, with no server around it.
struct lone_executor {
    metrics registry;
    async::scheduler main;
    detail::executor_set set{{}, registry, main, [] {}};
    executor& target = set.find(options{}, "default", "the test");

    /// Starts it, or reloads it. Keys are relative to `[executors]`.
    void configure(const options& section) {
        const auto plan = set.read(section);
        section.check();
        set.apply(plan);
        set.reap();
    }
};

}  // namespace sluice::testing
