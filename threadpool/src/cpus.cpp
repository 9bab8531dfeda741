#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/detail/cpu_cgroups.hpp>

#include "cpu_mask.hpp"

#ifdef __linux__
#include <unistd.h>
#endif

namespace sluice::threadpool {
namespace {

/// Empty if the system does not tell.
std::vector<int> cpus_of_main_thread() {
    std::vector<int> cpus;
#ifdef __linux__
    detail::cpu_mask mask;
    if (::sched_getaffinity(::getpid(), detail::cpu_mask::bytes, mask.native()) == 0) {
        for (std::size_t cpu = 0; cpu < detail::cpu_mask::capacity; ++cpu) {
            if (mask.contains(cpu)) {
                cpus.push_back(static_cast<int>(cpu));
            }
        }
    }
#endif
    return cpus;
}

}  // namespace

std::vector<int> usable_cpus() {
    std::vector<int> cpus = cpus_of_main_thread();
    if (cpus.empty()) {
        cpus.resize(std::max(std::thread::hardware_concurrency(), 1U));
        std::iota(cpus.begin(), cpus.end(), 0);
    }
    return cpus;
}

std::size_t available_parallelism() {
    const std::size_t usable = usable_cpus().size();
    const std::optional<detail::cpu_limit> limit = detail::cpu_cgroups{}.tightest_limit();
    return limit ? std::min(usable, static_cast<std::size_t>(std::ceil(limit->cpus()))) : usable;
}

}  // namespace sluice::threadpool
