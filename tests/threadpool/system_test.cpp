#include <doctest/doctest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/detail/cpu_cgroups.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "harness.hpp"
#include "support/fake_root.hpp"

using namespace sluice::testing;
using namespace sluice::threadpool;

namespace {

/// Zero for no limit.
doctest::Approx cpus_allowed(const fake_root& root) {
    const auto limit = detail::cpu_cgroups{root.folder()}.tightest_limit();
    return doctest::Approx{limit ? limit->cpus() : 0};
}

int own_nice() {
    return ::getpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()));
}

}  // namespace

TEST_CASE("the usable CPUs are the main thread's, whichever thread asks") {
    const std::vector<int> cpus = own_cpus();
    from_threads(1, [&] {
        CHECK_FALSE(this_thread::pin_to(cpus.back()));
        CHECK(own_cpus() == std::vector{cpus.back()});
        CHECK(usable_cpus() == cpus);
    });
}

TEST_CASE("pinning to a CPU that does not exist is an error") {
    CHECK(this_thread::pin_to(-1) == std::errc::invalid_argument);
    CHECK(this_thread::pin_to(1'000'000) == std::errc::invalid_argument);
}

TEST_CASE("a nice value and a name belong to one thread") {
    const int nice = own_nice();
    const std::string name = own_thread_name();
    from_threads(1, [] {
        CHECK_FALSE(this_thread::set_nice(19));
        CHECK(own_nice() == 19);
        this_thread::set_name("a-name-that-is-too-long");
        CHECK(own_thread_name() == "a-name-that-is-");
    });
    CHECK(own_nice() == nice);
    CHECK(own_thread_name() == name);
}

TEST_CASE("the available parallelism is at least one and at most the usable CPUs") {
    CHECK(available_parallelism() >= 1);
    CHECK(available_parallelism() <= usable_cpus().size());
}

TEST_CASE("the cgroup v2 quota is the tightest from the process's group upwards") {
    const fake_root root;
    CHECK(cpus_allowed(root) == 0);
    root.write("proc/self/mountinfo",
               "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
               "30 21 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
    root.write("proc/self/cgroup", "0::/pods/ours:1");
    root.write("sys/fs/cgroup/pods/theirs/cpu.max", "100000 100000");
    for (const char* no_limit : {"max 100000", "", "rubbish", "100000 0", "100000"}) {
        root.write("sys/fs/cgroup/pods/ours:1/cpu.max", no_limit);
        CHECK(cpus_allowed(root) == 0);
    }
    root.write("sys/fs/cgroup/pods/ours:1/cpu.max", "400000 100000");
    CHECK(cpus_allowed(root) == 4);
    root.write("sys/fs/cgroup/pods/cpu.max", "100001 50000");
    CHECK(cpus_allowed(root) == 2.00002);
    root.write("sys/fs/cgroup/cpu.max", "1000 100000");
    CHECK(cpus_allowed(root) == 0.01);

    root.write("sys/fs/cgroup/pods/cpu.stat", "usage_usec 9\nthrottled_usec 7\n");
    CHECK(detail::cpu_cgroups{root.folder()}.throttled_time() == std::chrono::microseconds{7});

    root.write("proc/self/cgroup", "0::/");  // as inside a cgroup namespace
    CHECK(cpus_allowed(root) == 0.01);
}

TEST_CASE("the cgroup v1 quota is read where a container has only its own group mounted") {
    const fake_root root;
    root.write("proc/self/mountinfo",
               "40 30 0:35 /box\\134x2d1 /cgroups/cpuset ro - cgroup cgroup rw,cpuset\n"
               "41 30 0:36 /box\\134x2d1 /cgroups/cpu\\040time ro master:9 - cgroup cgroup rw,cpu,cpuacct");
    root.write("proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/box\\x2d1\n0::/");
    root.write("cgroups/cpu time/cpu.cfs_period_us", "100000");
    root.write("cgroups/cpu time/cpu.cfs_quota_us", "-1");
    CHECK(cpus_allowed(root) == 0);
    root.write("cgroups/cpu time/cpu.cfs_quota_us", "150000");
    CHECK(cpus_allowed(root) == 1.5);

    root.write("cgroups/cpu time/cpu.stat", "nr_periods 9\nthrottled_time 7\n");
    CHECK(detail::cpu_cgroups{root.folder()}.throttled_time() == std::chrono::nanoseconds{7});

    root.write("proc/self/cgroup", "4:cpu,cpuacct:/another-box");
    CHECK(cpus_allowed(root) == 0);
}

TEST_CASE("the limit on memory is the least from the process's group upwards, in either version") {
    const fake_root root;
    const auto limit = [&root] { return detail::cgroup_memory_limit(root.folder()).value_or(0); };
    CHECK(limit() == 0);
    root.write("proc/self/mountinfo",
               "30 21 0:26 / /unified rw - cgroup2 cgroup2 rw\n"
               "41 30 0:36 /box /memory ro - cgroup cgroup rw,memory");
    root.write("proc/self/cgroup", "4:memory:/box/inner\n3:cpu:/elsewhere\n0::/pods/ours");
    root.write("unified/pods/theirs/memory.max", "1000");
    root.write("unified/pods/ours/memory.max", "max");
    CHECK(limit() == 0);
    root.write("unified/pods/memory.max", "9000");
    CHECK(limit() == 9000);
    root.write("unified/pods/ours/memory.high", "8000");
    root.write("memory/inner/memory.limit_in_bytes", "9223372036854771712");
    CHECK(limit() == 8000);
    root.write("memory/memory.limit_in_bytes", "7000");
    CHECK(limit() == 7000);
}
