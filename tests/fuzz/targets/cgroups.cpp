#include <cmath>

#include <sluice/text/detail/syntax.hpp>
#include <sluice/threadpool/detail/cpu_cgroups.hpp>

#include "support/fake_root.hpp"
#include "targets/target.hpp"

namespace sluice::fuzz {
namespace {

/// The input has the texts of these files, with `|` between them.
void check_cgroups(std::string_view input) {
    static const testing::fake_root root;
    for (const char* const file : {"proc/self/mountinfo", "proc/self/cgroup", "c/g/cpu.max", "c/g/cpu.stat",
                                   "c/memory.max", "c/cpu.cfs_quota_us", "c/cpu.cfs_period_us"}) {
        root.write(file, std::string{detail::cut(input, '|')});
    }
    const threadpool::detail::cpu_cgroups groups{root.folder()};
    const std::optional<threadpool::detail::cpu_limit> limit = groups.tightest_limit();
    expect(!limit || std::isnormal(limit->cpus()), "a limit leaves some CPU time");
    expect(groups.throttled_time().count() >= 0, "a time is not negative");
    expect(threadpool::detail::cgroup_memory_limit(root.folder()) != 0U, "a limit leaves some memory");
}

}  // namespace

target cgroups_target() {
    return {
        "cgroups",
        check_cgroups,
        {"30 21 0:26 / /c rw shared:4 - cgroup2 cgroup2 rw|0::/g|50000 100000|throttled_usec 7|1048576",
         R"(4 3 0:3 /a\040b /c ro - cgroup cgroup rw,cpu,memory|4:cpu,memory:/a b/g||throttled_time 7|max|5|10)"}};
}

}  // namespace sluice::fuzz
