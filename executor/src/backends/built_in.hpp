#pragma once

#include <sluice/executor/backend_registry.hpp>
#include <sluice/metrics/metrics.hpp>

namespace sluice::detail {

inline constexpr std::size_t max_threads = 4096;

void add_host_backend(backend_registry& registry);
void add_inline_backend(backend_registry& registry);
void add_priority_backend(backend_registry& registry);
void add_redis_backend(backend_registry& registry, metrics& meters);
void add_sharded_backend(backend_registry& registry);

}  // namespace sluice::detail
