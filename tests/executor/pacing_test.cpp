#include <algorithm>
#include <ctime>
#include <vector>

#include <doctest/doctest.h>

#include "pacing/cpu_pacer.hpp"
#include "support/captured_log.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

struct paced_load {
    double cpus;
    std::size_t workers;
    async::duration job;
    double io_cpus = 0.02;
};

/// As parts of the quota.
struct paced_result {
    double fullest_period = 0;
    double workers_share = 0;
};

/// Workers that always have a job waiting, each on a CPU of its own, for three seconds.
paced_result pace_workers(const paced_load& load) {
    constexpr async::duration tick = 100us;
    constexpr std::size_t ticks_in_period = 1000;
    struct worker {
        async::time_point busy_until;
        async::time_point asks_at;
    };
    cpu_budget budget{{std::chrono::duration_cast<std::chrono::microseconds>(100ms * load.cpus), 100ms}};
    budget.record(async::time_point{1h - 100ms},
                  std::chrono::duration_cast<async::duration>(-100ms * load.io_cpus));
    std::vector<worker> workers(load.workers);
    std::vector<double> used{0};  // In ticks, up to each tick.
    double by_workers = 0;
    for (async::time_point now{1h}; used.size() <= 30 * ticks_in_period; now += tick) {
        double busy = 0;
        for (worker& each : workers) {
            if (now >= each.busy_until && now >= each.asks_at) {
                budget.record(now, std::chrono::duration_cast<async::duration>(tick * used.back()));
                each.asks_at = now + budget.delay_for(load.job);
                if (each.asks_at == now) {
                    budget.on_start(load.job);
                    each.busy_until = now + load.job;
                }
            }
            busy += now < each.busy_until ? 1 : 0;
        }
        by_workers += busy;
        used.push_back(used.back() + busy + load.io_cpus);
    }
    paced_result result{.workers_share = by_workers / (30 * ticks_in_period * load.cpus)};
    for (std::size_t end = ticks_in_period; end < used.size(); ++end) {
        result.fullest_period = std::max(
            result.fullest_period, (used[end] - used[end - ticks_in_period]) / (ticks_in_period * load.cpus));
    }
    return result;
}

TEST_CASE("paced workers use most of the quota, and no period's worth of time uses all of it") {
    for (const paced_load& load : {paced_load{0.5, 1, 5ms},
                                   {0.5, 4, 1ms},
                                   {0.5, 1, 20ms},
                                   {0.1, 1, 1ms, 0.005},
                                   {1, 1, 10ms},
                                   {1.5, 2, 30ms},
                                   {2, 2, 50ms},
                                   {4, 16, 10ms},
                                   {8, 8, 300ms}}) {
        INFO(load.cpus, " CPUs, ", load.workers, " workers, jobs of ", load.job / 1ms, " ms");
        const paced_result result = pace_workers(load);
        CHECK(result.fullest_period < 1);
        CHECK(result.workers_share > 0.72);
    }
}

TEST_CASE("workers get what the I/O threads leave of the quota, but never nothing") {
    const paced_result shared = pace_workers({1, 2, 5ms, 0.5});
    CHECK(shared.fullest_period < 1);
    CHECK(shared.workers_share > 0.35);
    CHECK(pace_workers({1, 2, 5ms, 0.95}).workers_share > 0.2);
}

TEST_CASE("jobs too long to be paced still get a worker for each whole CPU") {
    CHECK(pace_workers({2, 4, 500ms}).workers_share == doctest::Approx{1}.epsilon(0.1));
}

TEST_CASE("the pacer follows a limit that changes, and warns once of a job longer than the quota") {
    const testing::temporary_folder root;
    std::filesystem::create_directories(root / "proc/self");
    root.write("proc/self/mountinfo", "30 21 0:26 / / rw - cgroup2 cgroup2 rw");
    root.write("proc/self/cgroup", "0::/");
    root.write("cpu.max", "max 100000");
    const testing::captured_log logged;
    cpu_pacer pacer{logged.logger(), threadpool::detail::cpu_cgroups{root.path()}};
    CHECK_FALSE(pacer.has_limit());

    root.write("cpu.max", "1000 2000");
    pacer.refresh(async::time_point{1h});
    REQUIRE(pacer.has_limit());
    for (int count = 0; count < 2; ++count) {
        const cpu_pacer::permit permit = pacer.pace({});
        for (const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 200; std::clock() < end;) {
        }
        pacer.on_finish(permit, job_kind{});
        CHECK(logged.count("allows only 1 ms in each 2 ms") == 1);
    }

    root.write("cpu.max", "max 100000");
    pacer.refresh(async::time_point{1h + 1s});
    CHECK_FALSE(pacer.has_limit());
}

}  // namespace
}  // namespace sluice::detail
