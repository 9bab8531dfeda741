#pragma once

#include <memory>
#include <string>
#include <vector>

#include <sluice/async/clock.hpp>
#include <sluice/async/logger.hpp>

#include "background/job_settings.hpp"
#include "background/job_store.hpp"

namespace sluice::detail::jobs {

struct store_setup {
    job_settings settings;
    /// The names of this program's background routes.
    std::vector<std::string> routes;
    /// Null for real time. Redis always goes by its own clock.
    async::manual_clock* clock = nullptr;
    async::logger log{};
    /// Whether this program has hooks. If so, a job stays until its end has been reported.
    bool reports_ends = false;
};

/// Throws `store_error` if the store's file cannot be used, and `config_error` if sluice lacks that store, or
/// if it is the default and would not last.
[[nodiscard]] std::unique_ptr<job_store> open_store(store_setup setup);

/// In memory if the settings name no file.
[[nodiscard]] std::unique_ptr<job_store> open_sqlite_store(store_setup setup);
/// Throws `config_error` for a Redis that may lose jobs. One that cannot be reached is checked later.
[[nodiscard]] std::unique_ptr<job_store> open_redis_store(store_setup setup);

}  // namespace sluice::detail::jobs
