#include "backends/built_in.hpp"

#ifdef SLUICE_WITH_HIREDIS
#include "redis/job_sender.hpp"
#endif

namespace sluice::detail {

void add_redis_backend(backend_registry& registry) {
    registry.add("redis",
                 [](const backend_setup& setup) { return backend_registry{}.make("priority", setup); },
                 {"url", "ca_file", "prefix", "lease_ms", "max_attempts", "max_job_bytes", "fallback"});
}

std::unique_ptr<remote_backend> make_remote_backend(std::string_view name, const backend_setup& setup,
                                                    [[maybe_unused]] metrics& meters) {
    if (name != "redis") {
        return nullptr;
    }
#ifdef SLUICE_WITH_HIREDIS
    return std::make_unique<redis::job_sender>(redis::queue_settings{setup}, meters);
#else
    throw config_error{setup.settings.name() +
                       ".backend: sluice was built without Redis (SLUICE_WITH_HIREDIS)"};
#endif
}

}  // namespace sluice::detail
