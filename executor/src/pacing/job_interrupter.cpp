#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <fstream>
#include <utility>

#include <sys/utsname.h>
#include <unistd.h>

#include <sluice/executor/detail/job_interrupter.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

namespace sluice::detail {

namespace {

constinit thread_local std::atomic<job_interrupter::target*> interrupted_job{nullptr};

void on_timer_signal(int) {
    const int error = errno;
    if (job_interrupter::target* const job = interrupted_job.load(std::memory_order_relaxed)) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        job->on_interrupt();
    }
    errno = error;
}

job_interrupter::target* replace_interrupted_job(job_interrupter::target* next) noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    job_interrupter::target* const before = interrupted_job.load(std::memory_order_relaxed);
    interrupted_job.store(next, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return before;
}

using signal_handler = void (*)(int);

bool has_handler(int number, signal_handler handler) noexcept {
    struct sigaction present{};
    return ::sigaction(number, nullptr, &present) == 0 && present.sa_handler == handler;
}

bool set_handler(int number, signal_handler handler) noexcept {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    return ::sigaction(number, &action, nullptr) == 0;
}

/// The application has no handler for it, and the system lets a timer send it.
bool is_available(int number) noexcept {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = number;
    timer_t trial{};
    return has_handler(number, SIG_DFL) && ::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &trial) == 0 &&
           ::timer_delete(trial) == 0;
}

/// Zero if there is none. SIGURG is best, as debuggers let it pass.
int unused_signal() noexcept {
    // The application may be waiting for a signal that it blocks. Some block them all.
    sigset_t blocked;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    if (is_available(SIGURG) && ::sigismember(&blocked, SIGURG) == 0) {
        return SIGURG;
    }
    int second_best = 0;
    for (int number = SIGRTMAX - 1; number >= SIGRTMIN; --number) {  // Valgrind has the last.
        if (!is_available(number)) {
            continue;
        }
        if (::sigismember(&blocked, number) == 0) {
            return number;
        }
        second_best = second_best == 0 ? number : second_best;
    }
    return second_best;
}

void delete_timer(std::optional<timer_t>& timer) noexcept {
    if (timer) {
        ::timer_delete(*timer);
        timer.reset();
    }
}

}  // namespace

safe_clock safe_clock_for(std::string_view machine, std::string_view release, bool has_tickless_cpus) {
    std::pair version{0, 0};
    const char* const end = release.data() + release.size();
    if (const char* const dot = std::from_chars(release.data(), end, version.first).ptr; dot != end) {
        std::from_chars(dot + 1, end, version.second);
    }
    const bool is_x86 = machine == "x86_64" || machine == "i686";
    const bool is_arm64 = machine == "aarch64";
    const bool is_riscv = machine.starts_with("riscv");
    if ((is_x86 && version >= std::pair{5, 10}) || (is_arm64 && version >= std::pair{6, 1}) ||
        (is_riscv && version >= std::pair{6, 6})) {
        return safe_clock::all_time;
    }
    // Others count user time as a thread enters the kernel, so a tick in there could find the timer due.
    const bool counts_by_ticks =
        (is_x86 || is_arm64 || is_riscv || machine.starts_with("arm")) && !has_tickless_cpus;
    // gVisor, whose timers run beside the thread, calls itself 4.4 or names itself.
    const bool is_linux = version > std::pair{4, 4} && release.find("gvisor") == std::string_view::npos;
    return counts_by_ticks && is_linux ? safe_clock::user_time : safe_clock::none;
}

safe_clock safe_clock_of_this_kernel() {
    utsname names{};
    ::uname(&names);
    unsigned first_tickless = 0;
    const bool has_tickless_cpus =
        static_cast<bool>(std::ifstream{"/sys/devices/system/cpu/nohz_full"} >> first_tickless);
    return safe_clock_for(&names.machine[0], &names.release[0], has_tickless_cpus);
}

job_interrupter::scope::scope(target* job) noexcept : outer_{replace_interrupted_job(job)} {}

job_interrupter::scope::~scope() {
    replace_interrupted_job(outer_);
}

/// A thread of the application's own pool can outlive the app.
struct job_interrupter::membership {
    membership() = default;
    ~membership() { leave(); }
    membership(const membership&) = delete;
    membership& operator=(const membership&) = delete;

    void leave() noexcept {
        if (const std::shared_ptr<job_interrupter> left = std::exchange(owner, nullptr)) {
            const std::scoped_lock lock{left->mutex_};
            delete_timer(left->timers_[thread]);
            left->timers_.erase(thread);
        }
    }

    std::shared_ptr<job_interrupter> owner;
    pid_t thread = ::gettid();
    int unblocked = 0;
};

bool job_interrupter::has_target() noexcept {
    return interrupted_job.load(std::memory_order_relaxed) != nullptr;
}

void job_interrupter::interrupt_here() noexcept {
    target* const job = interrupted_job.load(std::memory_order_relaxed);
    if (const scope undisturbed{nullptr}; job) {
        job->on_interrupt();
    }
}

void job_interrupter::add_this_thread() {
    thread_local membership own;
    if (own.owner.get() != this) {
        own.leave();
        own.owner = shared_from_this();
        const std::scoped_lock lock{mutex_};
        timers_[own.thread] = is_on() ? start_timer(own.thread) : std::nullopt;
    }
    if (const int number = signal_.load(std::memory_order_relaxed); number != 0 && number != own.unblocked) {
        own.unblocked = number;
        sigset_t wanted;
        ::sigemptyset(&wanted);
        ::sigaddset(&wanted, number);
        ::pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
    }
}

void job_interrupter::turn_on() noexcept {
    const std::scoped_lock lock{mutex_};
    if (clock_ == safe_clock::none || (is_on() && has_handler(signal_, on_timer_signal))) {
        return;
    }
    release();
    if (const int number = unused_signal(); number != 0 && set_handler(number, on_timer_signal)) {
        signal_ = number;
        for (auto& [thread, timer] : timers_) {
            timer = start_timer(thread);
        }
    }
}

void job_interrupter::turn_off() noexcept {
    const std::scoped_lock lock{mutex_};
    release();
}

void job_interrupter::release() noexcept {
    for (auto& [thread, timer] : timers_) {
        delete_timer(timer);
    }
    if (const int number = signal_.exchange(0); number != 0 && has_handler(number, on_timer_signal)) {
        set_handler(number, SIG_IGN);  // This discards any that is pending, which could end the process.
        set_handler(number, SIG_DFL);
    }
}

std::optional<timer_t> job_interrupter::start_timer(pid_t thread) const noexcept {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = signal_;
#ifdef sigev_notify_thread_id
    event.sigev_notify_thread_id = thread;
#else
    event._sigev_un._tid = thread;
#endif
    timer_t timer{};
    const clockid_t clock = threadpool::detail::cpu_clock_of(thread, clock_ == safe_clock::user_time);
    if (::timer_create(clock, &event, &timer) != 0) {
        return std::nullopt;
    }
    constexpr timespec millisecond{0, 1'000'000};  // The kernel looks only at each tick.
    constexpr itimerspec again_and_again{millisecond, millisecond};
    ::timer_settime(timer, 0, &again_and_again, nullptr);
    return timer;
}

}  // namespace sluice::detail
