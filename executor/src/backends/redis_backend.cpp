#include "backends/built_in.hpp"

#ifdef SLUICE_WITH_HIREDIS
#include "redis/job_sender.hpp"
#endif

namespace sluice::detail {

void add_redis_backend(backend_registry& registry, [[maybe_unused]] metrics& meters) {
    registry.add("redis",
                 [&](const backend_setup& setup) -> std::unique_ptr<backend> {
#ifdef SLUICE_WITH_HIREDIS
                     return std::make_unique<redis::job_sender>(redis::queue_settings{setup}, meters);
#else
            throw config_error{setup.settings.name() + ".backend: sluice was built without Redis (SLUICE_WITH_HIREDIS)"};
#endif
                 },
                 {"url", "ca_file", "prefix", "lease_ms", "max_attempts", "max_job_bytes", "fallback"});
}

}  // namespace sluice::detail
