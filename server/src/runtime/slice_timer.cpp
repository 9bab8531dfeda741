#include "runtime/slice_timer.hpp"

#include <filesystem>

#include <sched.h>

#include <sluice/threadpool/detail/scheduling.hpp>

namespace sluice::detail {

namespace {

/// With the threads that their handlers have started, which inherit the policy.
std::map<pid_t, async::duration> cpu_times_of_workers() {
    using namespace threadpool::detail;
    std::map<pid_t, async::duration> times;
    std::error_code error;
    for (std::filesystem::directory_iterator each{"/proc/self/task", error}; each != end(each);
         each.increment(error)) {
        if (const pid_t thread = std::stoi(each->path().filename());
            ::sched_getscheduler(thread) == SCHED_BATCH) {
            times[thread] = cpu_time(cpu_clock_of(thread));
        }
    }
    return times;
}

}  // namespace

slice_timer::slice_timer(async::io_context& loop, std::size_t cpus)
    : loop_{&loop},
      cpus_{cpus},
      timer_{loop, [this] { on_timer(); }},
      surveyed_{loop.now()},
      process_time_{threadpool::detail::cpu_time(CLOCK_PROCESS_CPUTIME_ID)} {
    timer_.expire_after(survey_period);
}

void slice_timer::on_timer() {
    if (const async::time_point now = loop_->now(); now - surveyed_ >= survey_period) {
        survey(now - std::exchange(surveyed_, now));
    }
    for (const pid_t each : rivals_) {
        std::ignore = threadpool::detail::cpu_time(threadpool::detail::cpu_clock_of(each));
    }
    timer_.expire_after(rivals_.empty() ? survey_period : period);
}

void slice_timer::survey(async::duration elapsed) {
    const async::duration half_of_cpus = elapsed * static_cast<async::duration::rep>(cpus_) / 2;
    const async::duration process_time = threadpool::detail::cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    std::map<pid_t, async::duration> before = std::exchange(worker_times_, {});
    if (process_time - std::exchange(process_time_, process_time) >= half_of_cpus) {
        worker_times_ = cpu_times_of_workers();
    }
    // The first survey of a busy spell counts all that a worker has ever used, and the next corrects that.
    rivals_.clear();
    async::duration used{};
    for (const auto& [thread, time] : worker_times_) {
        if (time - before[thread] >= period) {
            used += time - before[thread];
            rivals_.push_back(thread);
        }
    }
    if (rivals_.size() <= cpus_ || used < half_of_cpus) {
        rivals_.clear();
    }
}

}  // namespace sluice::detail
