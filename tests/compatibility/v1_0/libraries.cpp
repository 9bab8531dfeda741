// Coroutines and thread pools, without the server.

#include <atomic>
#include <csignal>
#include <latch>
#include <sstream>
#include <thread>

#include <sched.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <sluice/async/clock.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/async/logger.hpp>
#include <sluice/async/scheduler.hpp>
#include <sluice/async/signal.hpp>
#include <sluice/async/task.hpp>
#include <sluice/async/tcp.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/async/topic.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/async/when_all.hpp>
#include <sluice/threadpool/cpus.hpp>
#include <sluice/threadpool/host_pool.hpp>
#include <sluice/threadpool/priority_pool.hpp>
#include <sluice/threadpool/sharded_pool.hpp>
#include <sluice/threadpool/sharded_scheduler.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "check.hpp"

namespace {

using namespace std::chrono_literals;
namespace async = sluice::async;
namespace pools = sluice::threadpool;
using sluice::task;

void functions_and_logs() {
    async::unique_function<int(int)> add = [owned = std::make_unique<int>(2)](int n) { return n + *owned; };
    const async::unique_function<int(int)> moved = std::move(add);
    CHECK(moved && moved(3) == 5);
    const async::unique_function<void()> empty = nullptr;
    CHECK_THROWS(std::bad_function_call, empty());

    std::ostringstream records;
    const auto target =
        std::make_shared<spdlog::logger>("host", std::make_shared<spdlog::sinks::ostream_sink_st>(records));
    target->set_level(spdlog::level::debug);
    target->set_pattern("%L%v");
    const async::logger log{target};
    log.debug("1");
    log.info("2");
    log.warn("3");
    log.error("4");
    CHECK(records.str() == "D1\nI2\nW3\nE4\n");
}

task<> hop(async::scheduler& jobs, std::string& order) {
    order += 'a';
    co_await jobs.schedule();
    order += 'c';
}

void scheduling() {
    async::scheduler jobs{async::logger{}};
    std::string order;
    hop(jobs, order).start(jobs);
    jobs.post([&] { order += jobs.is_running() ? 'b' : '?'; });
    CHECK(jobs.pending() == 2 && order.empty());
    jobs.stop();
    jobs.run();
    CHECK(order == "abc");
    jobs.restart();
    hop(jobs, order).start_here();
    CHECK(order == "abca");
    CHECK(jobs.poll() == 1 && order == "abcac");
}

task<int> later(int value, async::duration delay) {
    co_await sluice::sleep_for(delay);
    co_return value;
}

task<int> at_once(int value) {
    co_return value;
}

task<> move_on(async::manual_clock& clock, async::duration by) {
    clock.advance(by);
    co_return;
}

template <class Error, class T>
task<bool> fails_with(task<T> work) {
    try {
        co_await std::move(work);
    } catch (const Error&) {
        co_return true;
    }
    co_return false;
}

task<> waits(async::manual_clock& clock) {
    async::io_context& context = async::io_context::current();
    const async::time_point began = context.now();
    const auto slept = co_await sluice::when_all(later(7, 1h), move_on(clock, 1h));
    CHECK(std::get<0>(slept) == 7 && async::now(context.clock()) - began == 1h);
    CHECK(context.refresh_now() == clock.now() && context.recent_now() == clock.now());

    const auto limited = co_await sluice::when_all(
        fails_with<sluice::timed_out>(sluice::with_timeout(later(1, 2h), 1h)), move_on(clock, 1h));
    CHECK(std::get<0>(limited));

    std::vector<task<int>> several;
    several.push_back(at_once(1));
    several.push_back(sluice::with_timeout(at_once(2), 1h));
    const std::vector<int> results = co_await sluice::when_all(std::move(several));
    CHECK(results == std::vector{1, 2});

    sluice::topic<int> rings;
    sluice::subscription<int> heard = rings.subscribe();
    sluice::subscription<int> behind = rings.subscribe(1);
    async::timer dropped{context, [&] { rings.publish(0); }};
    async::timer bell{context, [&] { rings.publish(1); }};
    dropped.expire_after(1min);
    bell.expire_at(context.now() + 2min);
    CHECK(dropped.cancel());
    clock.advance(2min);
    const std::optional<int> ring = co_await heard.next();
    rings.publish(2);
    rings.publish(3);
    CHECK(ring == 1 && !heard.lagged() && behind.lagged());
}

task<> streams_and_signals() {
    async::io_context& context = async::io_context::current();
    const std::string loopback = "127.0.0.1";
    sluice::tcp_listener listener{context, loopback, 0};
    sluice::tcp_stream client = co_await sluice::tcp_stream::connect(loopback, listener.port());
    sluice::tcp_stream server = co_await listener.accept();
    co_await client.write("hello");
    client.shutdown_write();
    std::string received;
    std::string buffer(2, ' ');
    for (std::size_t count = 1; count > 0;) {
        count = co_await server.read_some(buffer);
        received.append(buffer, 0, count);
    }
    CHECK(received == "hello");

    sluice::signal_set signals{context, {SIGUSR1}};
    std::raise(SIGUSR1);
    const int number = co_await signals.next();
    CHECK(number == SIGUSR1);
}

task<> everything(async::manual_clock& clock, std::stop_source& stop, bool& finished) {
    async::io_context& context = async::io_context::current();
    try {
        co_await waits(clock);
        co_await streams_and_signals();
        co_await context.schedule();
        context.post([&stop] { stop.request_stop(); });
        const bool was_cancelled = co_await fails_with<sluice::cancelled>(later(0, 1h));
        const std::stop_token token = co_await sluice::this_stop_token{};
        CHECK(was_cancelled && token.stop_requested());
        finished = true;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
    }
    context.stop();
}

void coroutines() {
    async::manual_clock clock;
    async::io_context context{{.log = {}, .clock = &clock, .host = nullptr}};
    CHECK(async::io_context::try_current() == nullptr);
    std::stop_source stop;
    bool finished = false;
    everything(clock, stop, finished).start(context.get_scheduler(), stop.get_token());
    context.run();
    CHECK(finished && !context.is_running());
    context.restart();
    context.post([] {});
    CHECK(context.poll() >= 1);
}

void threads() {
    const std::vector<int> cpus = pools::usable_cpus();
    CHECK(pools::available_parallelism() >= 1 && pools::available_parallelism() <= cpus.size());
    std::thread{[&] {
        pools::this_thread::set_name(std::string(pools::this_thread::max_name_size + 1, 'n'));
        CHECK(!pools::this_thread::pin_to(cpus.back()) && sched_getcpu() == cpus.back());
        CHECK(!pools::this_thread::set_nice(19));
        // The system may refuse these.
        [[maybe_unused]] const std::error_code waking = pools::this_thread::wake_without_preempting();
        [[maybe_unused]] const std::error_code speed = pools::this_thread::request_full_speed();
    }}.join();
}

void priority_pool() {
    std::atomic<int> started = 0;
    std::latch busy{1};
    std::latch release{1};
    std::string order;
    std::atomic_flag ticked;
    std::promise<void> tick;
    pools::priority_pool pool{{.threads = 1,
                               .max_threads = 1,
                               .default_priority = 5,
                               .max_periodic = 1,
                               .pin_workers = false,
                               .log = {},
                               .on_worker_start = [&](std::size_t) { ++started; }}};
    pool.post(0, [&] {
        busy.count_down();
        release.wait();
    });
    busy.wait();
    const auto note = [&](char letter) { return (order += letter).size(); };
    std::future<std::size_t> last = pool.enqueue(1, note, 'c');
    pool.enqueue(note, 'b');
    pool.enqueue(9, 1h, note, 'a');
    const pools::priority_pool_metrics seen = pool.metrics();
    CHECK(seen.pending == 3 && seen.active == 1 && seen.timed_out == 0 && seen.workers == 1);
    release.count_down();
    pool.wait_until_idle();
    CHECK(pool.is_idle() && last.get() == 3 && order == "abc" && started == 1);

    const auto once = [&] {
        if (!ticked.test_and_set()) {
            tick.set_value();
        }
    };
    pool.periodic_task(0, once, 1ms);
    CHECK(v1_0::is_kept(tick));
    CHECK_THROWS(std::runtime_error, pool.periodic_task(0, once, 1ms));
}

void sharded_scheduler() {
    static_assert(pools::uses_affinity(pools::default_scheduling_policy()) &&
                  pools::uses_load_balancing(pools::scheduling_policy::least_loaded) &&
                  pools::default_rejection_policy() == pools::rejection_policy::reject);
    CHECK(std::string_view{to_string(pools::scheduling_policy::round_robin)} == "round_robin");
    CHECK(std::string_view{to_string(pools::rejection_policy::discard)} == "discard");
    CHECK(std::string_view{to_string(pools::task_priority::highest)} == "highest");

    std::latch busy{1};
    std::latch release{1};
    pools::sharded_scheduler shards{{.worker_count = 2,
                                     .max_queue_size_per_worker = 1,
                                     .scheduling_policy = pools::scheduling_policy::affinity,
                                     .rejection_policy = pools::rejection_policy::caller_runs,
                                     .drain_on_stop = true,
                                     .worker_name_prefix = "shard",
                                     .log = {},
                                     .on_worker_start = [](std::size_t) {}}};
    CHECK(shards.start() && shards.running() && shards.worker_count() == shards.config().worker_count);
    const auto second = pools::task_options::with_affinity(2);
    shards.submit(
        [&] {
            CHECK(pools::this_worker::inside() && pools::this_worker::index() == 1);
            busy.count_down();
            release.wait();
        },
        second);
    busy.wait();
    std::vector<pools::worker_id> ran_on;
    const auto note = [&] { ran_on.push_back(pools::this_worker::id()); };
    shards.submit(note, {.priority = pools::task_priority::low, .affinity = 2});
    shards.submit(note, second);
    shards.set_max_queue_size(1, 2);
    shards.submit(note, second);
    const pools::sharded_metrics seen = shards.metrics();
    CHECK(shards.queue_size(1) == 2 && shards.load(1) == 3 && seen.pending_tasks == 2);
    CHECK(seen.worker_count == 2 && seen.active_tasks == 1 && seen.busy_workers == 1 &&
          seen.idle_workers == 1);
    release.count_down();
    shards.wait_idle();
    shards.stop();
    shards.join();
    CHECK(ran_on == std::vector<pools::worker_id>{pools::invalid_worker_id, 2, 2});
}

void sharded_pool() {
    pools::sharded_pool pool{{.thread_count = 2, .max_queue_size = 8, .drain_on_shutdown = true}};
    const auto seven = [] { return 7; };
    CHECK(pool.submit(seven, pools::task_options::with_priority(pools::task_priority::high)).get() == 7);
    CHECK(pool.post([] { throw std::runtime_error{"counted"}; }) && pool.thread_count() == 2);
    pool.wait_idle();
    const pools::sharded_metrics seen = pool.metrics();
    CHECK(seen.submitted_tasks == 2 && seen.completed_tasks == 1 && seen.failed_tasks == 1 &&
          seen.rejected_tasks == 0);
    pool.shutdown();
    CHECK(!pool.running());
    CHECK_THROWS(pools::task_rejected, pool.submit(seven).get());
}

void host_pool() {
    using pools::host_pool;
    CHECK(host_pool::performance_core_count() >= 1);
    CHECK(host_pool{0, host_pool::normal_threads}.worker_count() == host_pool::default_worker_count());

    std::atomic<int> ran = 0;
    std::atomic<int> thrown = 0;
    int posted = 0;
    host_pool pool{pools::host_pool_options{
        .workers = 2, .fast_threads = false, .log = {}, .on_worker_start = [](std::size_t) {}}};
    pool.spin_budget_ns(0);
    CHECK(pool.spin_budget_ns() == 0);
    pool.on_exception([&](const std::exception_ptr&) { ++thrown; });
    const auto count = [&] { ++ran; };
    pool.submit(count);
    pool.submit([] { throw std::runtime_error{"handled"}; }, count, host_pool::then_on::pool);
    pool.submit_to(1, count);
    CHECK_THROWS(std::out_of_range, pool.submit_to(2, count));
    std::vector<host_pool::task_type> batch;
    batch.emplace_back(count);
    batch.emplace_back(count);
    pool.submit_batch(std::move(batch), [&] { ++posted; }, host_pool::then_on::posted);
    pool.post([&] { ++posted; });
    pool.wait_idle();
    CHECK(ran == 5 && thrown == 1 && posted == 0);
    CHECK(pool.run_posted() == 2 && posted == 2);
}

}  // namespace

int main() {
    functions_and_logs();
    scheduling();
    coroutines();
    threads();
    priority_pool();
    sharded_scheduler();
    sharded_pool();
    host_pool();
}
