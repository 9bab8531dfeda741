#include "runtime/slice_timer.hpp"

#include <array>
#include <future>

#include <doctest/doctest.h>

#include <sluice/threadpool/detail/scheduling.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "plumbing/loop_thread.hpp"

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

/// A thread that uses CPU time when it is told to.
class computing_thread {
public:
    explicit computing_thread(bool is_worker) {
        thread_.start("computing", thread_role::other);
        loop_.post(
            [is_worker] { CHECK((!is_worker || !threadpool::this_thread::wake_without_preempting())); });
    }

    void compute(async::duration time) {
        std::promise<void> done;
        loop_.post([&] {
            for (const auto end = threadpool::detail::cpu_time() + time;
                 threadpool::detail::cpu_time() < end;) {
            }
            done.set_value();
        });
        done.get_future().get();
    }

private:
    async::io_context loop_;
    loop_thread thread_{loop_};
};

TEST_CASE("slices are timed only while more workers compute than there are CPUs") {
    async::manual_clock clock;
    async::io_context loop{async::io_context_options{.clock = &clock}};
    const slice_timer on_one_cpu{loop, 1};
    const slice_timer on_two_cpus{loop, 2};
    std::array threads{computing_thread{true}, computing_thread{true}, computing_thread{false}};
    const auto rivals_after = [&](std::array<async::duration, 3> times) {
        for (std::size_t index = 0; index < times.size(); ++index) {
            threads[index].compute(times[index]);
        }
        clock.advance(slice_timer::survey_period);
        while (loop.poll() > 0) {
        }
        CHECK(on_two_cpus.rivals().empty());
        return on_one_cpu.rivals().size();
    };
    CHECK(rivals_after({130ms, 130ms, 0ms}) == 2);
    CHECK(rivals_after({130ms, 0ms, 10ms}) == 0);
    CHECK(rivals_after({10ms, 10ms, 130ms}) == 0);
    CHECK(rivals_after({120ms, 10ms, 0ms}) == 2);
    CHECK(rivals_after({0ms, 0ms, 0ms}) == 0);
}

}  // namespace
}  // namespace sluice::detail
