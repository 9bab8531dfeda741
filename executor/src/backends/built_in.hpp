#pragma once

#include <sluice/executor/backend_registry.hpp>
#include <sluice/metrics/metrics.hpp>

#include "installed_backend.hpp"

namespace sluice::detail {

inline constexpr std::size_t max_threads = 4096;

void add_host_backend(backend_registry& registry);
void add_inline_backend(backend_registry& registry);
void add_priority_backend(backend_registry& registry);
/// What it registers is the pool that runs the jobs in a worker process.
void add_redis_backend(backend_registry& registry);
void add_sharded_backend(backend_registry& registry);

[[nodiscard]] inline ticket_usage ticket_usage_of(std::string_view backend, std::size_t threads) noexcept {
    if (backend == "sharded") {
        return {.shards = threads};
    }
    if (backend == "priority" || backend == "redis") {
        return {.uses_affinity = false};
    }
    const bool has_one_queue = backend == "host" || backend == "poll" || backend == "inline";
    return {.uses_level = !has_one_queue, .uses_affinity = !has_one_queue};
}

[[nodiscard]] inline bool starts_own_workers(std::string_view backend) noexcept {
    return backend == "priority" || backend == "sharded" || backend == "host" || backend == "redis";
}

/// The front process's side of the backend of that name. Null if the backend is local.
[[nodiscard]] std::unique_ptr<remote_backend> make_remote_backend(std::string_view name,
                                                                  const backend_setup& setup,
                                                                  metrics& meters);

}  // namespace sluice::detail
