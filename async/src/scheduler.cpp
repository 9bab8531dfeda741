#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <thread>

#include <sluice/async/scheduler.hpp>

#include "reactor.hpp"

namespace sluice::async {
namespace {

class condition_reactor final : public detail::reactor {
public:
    void poll() override {}

    void wait() override {
        std::unique_lock lock{mutex_};
        changed_.wait(lock, [this] { return std::exchange(woken_, false); });
    }

    void wake() noexcept override {
        {
            const std::scoped_lock lock{mutex_};
            woken_ = true;
        }
        changed_.notify_one();
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    bool woken_ = false;
};

/// A sentinel in the empty queue of a sleeping scheduler. Whoever replaces it must wake the scheduler.
detail::queued_job* sleeper_mark() noexcept {
    struct mark final : detail::queued_job {
        void run() override {}
    };
    static constinit mark only;
    return &only;
}

/// How long a busy scheduler goes without looking for events, which costs a system call.
constexpr std::chrono::microseconds poll_interval{1000};

thread_local scheduler* innermost_scheduler = nullptr;

}  // namespace

scheduler* detail::current_scheduler() noexcept {
    return innermost_scheduler;
}

/// Makes the calling thread the one that runs the jobs, for the length of a scope.
class scheduler::activation {
public:
    explicit activation(scheduler& owner) : owner_{&owner} {
        if (owner.running_.exchange(true)) {
            throw std::logic_error{"the scheduler is already running"};
        }
        outer_ = std::exchange(innermost_scheduler, &owner);
    }
    ~activation() {
        innermost_scheduler = outer_;
        owner_->running_ = false;
    }
    activation(const activation&) = delete;
    activation& operator=(const activation&) = delete;

private:
    scheduler* owner_;
    scheduler* outer_;
};

scheduler::scheduler() : scheduler{logger{}} {}

scheduler::scheduler(logger log) : scheduler{std::move(log), std::make_unique<condition_reactor>()} {}

scheduler::scheduler(logger log, std::unique_ptr<detail::reactor> reactor)
    : log_{std::move(log)}, reactor_{std::move(reactor)} {}

scheduler::~scheduler() {
    while (collect()) {
        std::exchange(collected_, collected_->next)->discard();
    }
    // Wait for posting threads that are still in `wake()`: a job can run before its poster has returned.
    while (wakers_ != 0) {
        std::this_thread::yield();
    }
}

void scheduler::post(std::coroutine_handle<> handle) {
    if (handle) {
        post([handle] { handle.resume(); });
    }
}

void scheduler::enqueue(detail::queued_job& job) noexcept {
    pending_.fetch_add(1, std::memory_order_relaxed);
    for (detail::queued_job* newest = posted_.load(std::memory_order_relaxed);;) {
        const bool asleep = newest == sleeper_mark();
        job.next = asleep ? nullptr : newest;
        if (!asleep || innermost_scheduler == this) {
            if (posted_.compare_exchange_weak(newest, &job)) {
                return;
            }
            continue;
        }
        ++wakers_;
        const bool queued = posted_.compare_exchange_strong(newest, &job);
        if (queued) {
            reactor_->wake();
        }
        --wakers_;
        if (queued) {
            return;
        }
    }
}

void scheduler::run() {
    const activation active{*this};
    for (std::chrono::steady_clock::time_point next_poll;;) {
        const bool stopped = stopped_;
        if (collect()) {
            run_collected();
            if (posted_.load(std::memory_order_relaxed) != nullptr && recent_now_ >= next_poll) {
                reactor_->poll();
                next_poll = recent_now_ + poll_interval;
            }
        } else if (stopped) {
            return;
        } else if (try_sleep()) {
            reactor_->wait();
        }
    }
}

std::size_t scheduler::poll() {
    const activation active{*this};
    reactor_->poll();
    collect();
    return run_collected();
}

void scheduler::stop() noexcept {
    ++wakers_;
    stopped_ = true;
    reactor_->wake();
    --wakers_;
}

void scheduler::restart() noexcept {
    stopped_ = false;
}

bool scheduler::is_running() const noexcept {
    return running_;
}

std::size_t scheduler::pending() const {
    return pending_.load(std::memory_order_relaxed);
}

bool scheduler::collect() noexcept {
    if (collected_ == nullptr) {
        detail::queued_job* newest = posted_.exchange(nullptr);
        while (newest != nullptr && newest != sleeper_mark()) {
            detail::queued_job* const older = std::exchange(newest->next, collected_);
            collected_ = std::exchange(newest, older);
        }
    }
    return collected_ != nullptr;
}

std::size_t scheduler::run_collected() {
    recent_now_ = std::chrono::steady_clock::now();
    std::size_t count = 0;
    for (; collected_ != nullptr; ++count) {
        detail::queued_job* const job = std::exchange(collected_, collected_->next);
        pending_.fetch_sub(1, std::memory_order_relaxed);
        job->run();
    }
    return count;
}

bool scheduler::try_sleep() noexcept {
    detail::queued_job* empty = nullptr;
    return collected_ == nullptr && posted_.compare_exchange_strong(empty, sleeper_mark());
}

}  // namespace sluice::async
