#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <sluice/async/detail/callback.hpp>
#include <sluice/async/detail/recycled.hpp>
#include <sluice/async/scheduler.hpp>

namespace sluice::async::detail {

/// Data that a higher library attaches to a task. Every task and operation that it awaits inherits the same
/// object, which must outlive them all.
struct task_context {
    /// Called to resume the task after each wait, so that the owner can run code before and after.
    virtual void resume(std::coroutine_handle<> task) { task.resume(); }

    /// Set once one of its tasks has asked a `subscription` for a message.
    std::atomic<bool> follows_topic{false};

protected:
    ~task_context() = default;
};

/// `context` may be null.
inline void resume_in(task_context* context, std::coroutine_handle<> task) {
    context ? context->resume(task) : task.resume();
}

/// What an awaited task or operation gets from its awaiter.
struct inherited_state {
    std::stop_token stop;
    task_context* context = nullptr;
};

/// The result of a task, held until it is awaited: a value, nothing or an exception.
template <class T>
class outcome_of {
public:
    template <class U = T>
        requires std::is_convertible_v<U, T>
    void return_value(U&& value) {
        value_.emplace(std::forward<U>(value));
    }
    T take() {
        if (error) {
            std::rethrow_exception(error);
        }
        return std::move(*value_);
    }
    std::exception_ptr error;

private:
    using stored =
        std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>, T>;
    std::optional<stored> value_;
};

template <>
class outcome_of<void> {
public:
    void return_void() noexcept {}
    void take() const {
        if (error) {
            std::rethrow_exception(error);
        }
    }
    std::exception_ptr error;
};

/// The part of a task's promise that does not depend on its result.
class promise_base : private callback, public recycled {
public:
    /// Runs the body. False if it finished synchronously; otherwise it resumes `awaiter` when it ends.
    bool run_for(std::coroutine_handle<> awaiter);
    /// Queues the body, which will free itself.
    void detach_on(scheduler& on) noexcept;
    /// Runs the body now. It will free itself.
    void detach_here();

    inherited_state inherited;

protected:
    ~promise_base() = default;

    /// Called when the body ends. Continues the awaiter, or frees a detached task. May destroy the frame.
    void on_final_suspend(const std::exception_ptr& error) noexcept;

    std::coroutine_handle<> self;

private:
    void run() override { self.resume(); }
    void discard() noexcept override { self.destroy(); }

    std::coroutine_handle<> awaiter_;
    logger log_;
};

template <class Task, class T>
class promise final : public promise_base, public outcome_of<T> {
public:
    Task get_return_object() noexcept {
        const auto handle = std::coroutine_handle<promise>::from_promise(*this);
        self = handle;
        return Task{handle};
    }
    std::suspend_always initial_suspend() noexcept { return {}; }
    auto final_suspend() noexcept { return ending{}; }
    void unhandled_exception() noexcept { this->error = std::current_exception(); }

private:
    struct ending : std::suspend_always {
        void await_suspend(std::coroutine_handle<promise> ended) const noexcept {
            promise& own = ended.promise();
            own.on_final_suspend(own.error);
        }
    };
};

/// What work awaited by `awaiter` inherits: nothing, unless it is a task.
template <class Promise>
inherited_state inherited_from(std::coroutine_handle<Promise> awaiter) noexcept {
    if constexpr (std::is_base_of_v<promise_base, Promise>) {
        return awaiter.promise().inherited;
    } else {
        return {};
    }
}

}  // namespace sluice::async::detail
