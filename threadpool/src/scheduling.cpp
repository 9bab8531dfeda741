#include <algorithm>
#include <ctime>

#include <sys/resource.h>
#include <unistd.h>

#include <sluice/threadpool/detail/scheduling.hpp>

#ifdef __linux__
#include <tuple>

#include <sched.h>
#include <sys/syscall.h>

#include "scheduling_attributes.hpp"
#endif

namespace sluice::threadpool::detail {

void request_short_slices() noexcept {
#ifdef __linux__
    constexpr std::uint64_t shortest_slice_ns = 100'000;
    scheduling_attributes attributes;
    if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime = shortest_slice_ns;
        // Workers that this thread starts must not inherit the slice. The flag would reset a negative nice
        // too.
        attributes.flags |= attributes.nice < 0 ? 0 : scheduling_attributes::resets_on_fork;
        ::syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
#endif
}

std::chrono::nanoseconds cpu_time(clockid_t clock) noexcept {
    timespec used{};
    ::clock_gettime(clock, &used);
    return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

std::chrono::nanoseconds scheduler_tick() noexcept {
    timespec tick{};
    ::clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return std::max<std::chrono::nanoseconds>(std::chrono::nanoseconds{tick.tv_nsec},
                                              std::chrono::milliseconds{1});
}

void yield_if_slice_is_over() noexcept {
    // Reading this clock has the scheduler update its accounts. Unlike `sched_yield`, it forfeits no time.
    std::ignore = cpu_time();
}

int nice_below_io_threads() noexcept {
    return std::min(::getpriority(PRIO_PROCESS, static_cast<id_t>(::getpid())) + 5, 19);
}

}  // namespace sluice::threadpool::detail
