// What each pool costs for a task that does nothing, from its submission to its end, beside two other pools.

#include <atomic>

#include <benchmark/benchmark.h>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <sluice/threadpool/host_pool.hpp>
#include <sluice/threadpool/priority_pool.hpp>
#include <sluice/threadpool/sharded_pool.hpp>

namespace {

namespace pools = sluice::threadpool;

constexpr int workers = 2;
constexpr int tasks_in_a_burst = 10'000;

/// One thread submits a burst, and waits for its end.
template <class Submit>
void measure(benchmark::State& state, Submit submit) {
    static std::atomic<int> left;  // The last task may still be notifying when this returns.
    while (state.KeepRunningBatch(tasks_in_a_burst)) {
        left = tasks_in_a_burst;
        for (int count = 0; count < tasks_in_a_burst; ++count) {
            submit([] {
                if (--left == 0) {
                    left.notify_one();
                }
            });
        }
        for (int seen = left; seen != 0; seen = left) {
            left.wait(seen);
        }
    }
}

void priority_pool(benchmark::State& state) {
    pools::priority_pool pool{{.threads = workers, .max_threads = workers, .pin_workers = false}};
    measure(state, [&](auto task) { pool.post(0, task); });
}

void sharded_pool(benchmark::State& state) {
    pools::sharded_pool pool{workers};
    measure(state, [&](auto task) { pool.post(task); });
}

void host_pool(benchmark::State& state) {
    pools::host_pool pool{workers};
    measure(state, [&](auto task) { pool.submit(task); });
}

void asio_thread_pool(benchmark::State& state) {
    boost::asio::thread_pool pool{workers};
    measure(state, [&](auto task) { boost::asio::post(pool, task); });
}

void tbb_arena(benchmark::State& state) {
    const tbb::global_control allowed{tbb::global_control::max_allowed_parallelism, workers + 1};
    tbb::task_arena arena{workers, 0};
    measure(state, [&](auto task) { arena.enqueue(task); });
}

BENCHMARK(priority_pool)->UseRealTime()->MeasureProcessCPUTime();
BENCHMARK(sharded_pool)->UseRealTime()->MeasureProcessCPUTime();
BENCHMARK(host_pool)->UseRealTime()->MeasureProcessCPUTime();
BENCHMARK(asio_thread_pool)->UseRealTime()->MeasureProcessCPUTime();
BENCHMARK(tbb_arena)->UseRealTime()->MeasureProcessCPUTime();

}  // namespace
