#include "monitoring/dashboard/resources.hpp"

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/detail/cpu_cgroups.hpp>

#include "plumbing/system_memory.hpp"

namespace sluice::detail {

namespace {

double cpu_limit() {
    static const threadpool::detail::cpu_cgroups groups;
    const auto cpus = static_cast<double>(threadpool::usable_cpus().size());
    const auto quota = groups.tightest_limit();
    return quota ? std::min(quota->cpus(), cpus) : cpus;
}

}  // namespace

std::vector<snapshot::resource> resources_of(const service& served, const sample_span& recent) {
    const memory_budget& budget = served.memory;
    const auto bytes = [&budget](const char* name, memory_use use, const char* setting) {
        return snapshot::resource{name, "bytes", static_cast<double>(budget.used(use)),
                                  static_cast<double>(budget.cap(use)), setting};
    };
    const std::size_t connections = served.connections.max();
    std::vector<snapshot::resource> all{
        {"CPU", "cpus", recent.cpus_used(), cpu_limit()},
        {"Memory", "bytes", static_cast<double>(memory_of_process().resident + served.processes.bytes),
         static_cast<double>(system_memory_limit())},
        {"Connections", "", recent.latest().total("sluice_connections_open").value,
         connections == SIZE_MAX ? std::nullopt : std::optional{static_cast<double>(connections)},
         "limits.connections"},
        {"Memory held for clients", "bytes", static_cast<double>(budget.used()),
         static_cast<double>(budget.size()), "limits.memory_bytes"},
        bytes("Bodies in memory", memory_use::bodies, "limits.total_body_memory_bytes"),
        bytes("Bodies on disk", memory_use::files, "limits.total_body_file_bytes"),
        bytes("Unread bodies", memory_use::unread, "limits.total_unread_bytes"),
        bytes("Unsent responses", memory_use::unsent, "limits.total_unsent_bytes"),
        bytes("Partial WebSocket messages", memory_use::messages, "limits.total_message_bytes"),
        bytes("Cached answers", memory_use::cache, "limits.total_cache_bytes")};
    if (auto limits = recent.latest().by("sluice_background_store_limit", "setting"); !limits.empty()) {
        const auto add = [&](const char* name, const char* unit, const char* metric,
                             const std::string& setting) {
            all.push_back(
                {name, unit, recent.latest().total(metric).value, limits[setting].value, "jobs." + setting});
        };
        add("Queued jobs", "", "sluice_background_jobs_queued", "max_queue");
        add("Stored jobs", "", "sluice_background_jobs_stored", "max_stored");
        add("Size of the stored jobs", "bytes", "sluice_background_stored_bytes", "max_bytes");
    }
    return all;
}

}  // namespace sluice::detail
