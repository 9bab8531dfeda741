#include "background/stores.hpp"

namespace sluice::detail::jobs {

std::unique_ptr<job_store> open_store(store_setup setup) {
    if (setup.settings.redis) {
        return open_redis_store(std::move(setup));
    }
#ifdef SLUICE_WITH_SQLITE3
    return open_sqlite_store(std::move(setup));
#else
    throw config_error{
        "jobs.store: sluice was built without SQLite (SLUICE_WITH_SQLITE3), which a file and memory need"};
#endif
}

}  // namespace sluice::detail::jobs
