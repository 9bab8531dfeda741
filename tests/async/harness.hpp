#pragma once

#include <exception>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>

#include <doctest/doctest.h>

#include <sluice/async/io_context.hpp>
#include <sluice/async/task.hpp>
#include <sluice/async/timer.hpp>

namespace sluice::testing {

/// Runs what is queued, and what that queues, and leaves `loop` ready to run again.
template <class Loop>
void drain(Loop& loop) {
    loop.stop();
    loop.run();
    loop.restart();
}

inline async::scheduler& scheduler_of(async::scheduler& loop) {
    return loop;
}

inline async::scheduler& scheduler_of(async::io_context& loop) {
    return loop.get_scheduler();
}

/// A scheduler or context with a thread that runs it until the end of the scope.
template <class Loop = async::scheduler>
class background {
public:
    background() = default;
    ~background() { loop.stop(); }

    [[nodiscard]] std::thread::id thread_id() const { return thread_.get_id(); }

    Loop loop;

private:
    std::jthread thread_{[this] { loop.run(); }};
};

/// A task that has been started and run up to its first real wait, and in time its result.
template <class T>
class started {
public:
    started(async::io_context& context, task<T> work) : context_{&context} {
        watch(std::move(work)).start(context.get_scheduler(), stop_.get_token());
        drain(context);
    }
    /// Cancels and joins a task that is still waiting.
    ~started() {
        request_stop();
        join();
    }

    void request_stop() { stop_.request_stop(); }

    /// Whether it has ended, once the queued jobs have run.
    bool done() {
        drain(*context_);
        return done_;
    }

    /// Runs the context until the task has ended.
    T get() {
        join();
        return outcome_.take();
    }

private:
    void join() {
        while (!done_) {
            context_->run();
            context_->restart();
        }
    }

    task<> watch(task<T> work) {
        try {
            if constexpr (std::is_void_v<T>) {
                co_await std::move(work);
            } else {
                outcome_.return_value(co_await std::move(work));
            }
        } catch (...) {
            outcome_.error = std::current_exception();
        }
        co_await context_->schedule();
        done_ = true;
        context_->stop();
    }

    async::io_context* context_;
    std::stop_source stop_;
    async::detail::outcome_of<T> outcome_;
    bool done_ = false;
};

template <class T>
T run_task(async::io_context& context, task<T> work) {
    return started{context, std::move(work)}.get();
}

/// A context whose time moves only when the test says so.
struct manual_context {
    async::manual_clock clock;
    async::io_context context{{.clock = &clock}};
};

template <class T>
task<T> just(T value) {
    co_return value;
}

struct test_ambient : async::detail::task_context {};

/// Awaiting it gives the surroundings that an operation sees as it begins.
class look_around final : public async::detail::operation {
public:
    [[nodiscard]] const async::detail::task_context* await_resume() const noexcept { return seen_; }

private:
    void begin(async::io_context&) override {
        seen_ = awaiter_context();
        complete();
    }
    void cancel() noexcept override {}

    const async::detail::task_context* seen_ = nullptr;
};

inline task<const async::detail::task_context*> surroundings_seen() {
    co_return co_await look_around{};
}

template <class T>
task<T> after(async::duration delay, T value) {
    co_await sleep_for(delay);
    co_return value;
}

inline task<> fail_after(async::duration delay, const char* message) {
    co_await sleep_for(delay);
    throw std::runtime_error{message};
}

/// Waits to be cancelled, and then for `cleaner` to be run before it passes the exception on.
inline task<> slow_to_stop(async::scheduler& cleaner) {
    std::exception_ptr error;
    try {
        co_await sleep_for(async::duration::max());
    } catch (const cancelled&) {
        error = std::current_exception();
    }
    co_await cleaner.schedule();
    std::rethrow_exception(error);
}

inline task<> nap(async::duration length) {
    co_await sleep_for(length);
}

}  // namespace sluice::testing
