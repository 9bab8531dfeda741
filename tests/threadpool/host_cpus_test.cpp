#include <algorithm>

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sluice/threadpool/host_pool.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "cpu_topology.hpp"
#include "harness.hpp"
#include "scheduling_attributes.hpp"
#include "support/captured_log.hpp"
#include "support/fake_root.hpp"

using namespace sluice::testing;
using namespace sluice::threadpool;

namespace {

struct fake_sysfs : fake_root {
    void describe(std::initializer_list<int> cpus, const std::string& file, const std::string& text) const {
        for (const int cpu : cpus) {
            write(fmt::format("sys/devices/system/cpu/cpu{}/{}", cpu, file), text);
        }
    }
    std::size_t cores(const std::vector<int>& usable) const {
        return detail::count_performance_cores(folder(), usable);
    }
};

detail::scheduling_attributes own_scheduling() {
    detail::scheduling_attributes attributes;
    ::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0);
    return attributes;
}

detail::scheduling_attributes scheduling_of_worker(host_pool pool) {
    detail::scheduling_attributes attributes;
    pool.submit([&] { attributes = own_scheduling(); });
    pool.wait_idle();
    return attributes;
}

}  // namespace

TEST_CASE("by default there is a worker for every usable CPU but one, and at least one") {
    const std::size_t expected = std::max<std::size_t>(own_cpus().size() - 1, 1);
    CHECK(host_pool::default_worker_count() == expected);
    CHECK(host_pool{}.worker_count() == expected);
    CHECK(host_pool{0}.worker_count() == expected);
}

TEST_CASE("the constructor starts every worker, with no task to prompt it") {
    gate started;
    std::vector<std::string> names(3);
    const auto note_name = [&](std::size_t index) {
        names.at(index) = own_thread_name();
        started.pass();
    };
    host_pool pool{{.workers = 3, .on_worker_start = note_name}};
    started.wait_for_arrivals(3);
    started.open();
    CHECK(pool.worker_count() == 3);
    CHECK(names == std::vector<std::string>{"sluice-hp-0", "sluice-hp-1", "sluice-hp-2"});
}

TEST_CASE("this machine has from 1 to n performance cores") {
    CHECK(host_pool::performance_core_count() >= 1);
    CHECK(host_pool::performance_core_count() <= own_cpus().size());
}

TEST_CASE("SMT siblings count once, whichever of them are usable") {
    const fake_sysfs sysfs;
    sysfs.describe({0, 1}, "topology/thread_siblings_list", "0-1");
    sysfs.describe({2, 10}, "topology/thread_siblings_list", "2,10");
    CHECK(sysfs.cores({0, 1, 2, 10}) == 2);
    CHECK(sysfs.cores({0, 1}) == 1);
    CHECK(sysfs.cores({1, 10}) == 2);
}

TEST_CASE("the fastest kind is the cpu_core list, else the top capacity, else every CPU") {
    const fake_sysfs sysfs;
    const std::vector all{0, 1, 2, 3, 4, 5};
    CHECK(sysfs.cores(all) == 6);

    sysfs.describe({0, 1, 2}, "cpu_capacity", "400");
    sysfs.describe({3, 5}, "cpu_capacity", "1024");
    sysfs.describe({4}, "cpu_capacity", "rubbish");
    CHECK(sysfs.cores(all) == 2);
    CHECK(sysfs.cores({0, 1, 2}) == 3);

    sysfs.write("sys/devices/cpu_core/cpus", "0-2,4");
    CHECK(sysfs.cores(all) == 4);
    CHECK(sysfs.cores({2, 3, 5}) == 1);
    CHECK(sysfs.cores({3, 5}) == 2);

    for (const char* unreadable : {"", "rubbish", "-", "99999999999999999999"}) {
        sysfs.write("sys/devices/cpu_core/cpus", unreadable);
        CHECK(sysfs.cores(all) == 2);
    }
}

TEST_CASE("fast threads raise their clamp if the kernel lets them, keep their nice, and never warn") {
    from_threads(1, [] {
        CHECK_FALSE(this_thread::set_nice(19));
        const captured_log log;
        const auto usual = own_scheduling();
        const auto normal = scheduling_of_worker(host_pool{1});
        const auto fast = scheduling_of_worker(host_pool{1, host_pool::fast_threads});
        const auto logged =
            scheduling_of_worker(host_pool{{.workers = 1, .fast_threads = true, .log = log.logger()}});

        const bool refused = static_cast<bool>(this_thread::request_full_speed());
        CHECK(normal.min_utilisation == usual.min_utilisation);
        CHECK(fast.min_utilisation == (refused ? usual.min_utilisation : 1024));
        CHECK(logged.min_utilisation == fast.min_utilisation);
        CHECK(fast.nice == usual.nice);
        CHECK(log.count() == 0);
    });
}
