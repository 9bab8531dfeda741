#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <pthread.h>

namespace sluice::testing {

/// Holds up every thread that passes until it is opened. Declare it before the pool, so that it outlives it.
class gate {
public:
    void pass();
    void open();
    void wait_for_arrivals(std::size_t count);
    [[nodiscard]] auto task() {
        return [this] { pass(); };
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t arrivals_ = 0;
    bool open_ = false;
};

/// While this lives, the process cannot start a thread.
class thread_shortage {
public:
    thread_shortage();
    thread_shortage(const thread_shortage&) = delete;
    thread_shortage& operator=(const thread_shortage&) = delete;
    ~thread_shortage();

private:
    pthread_attr_t usual_{};
};

/// How often the calling thread has used `operator new`.
[[nodiscard]] std::size_t allocations();
/// Lets the calling thread allocate `successes` more times, and then fail once.
void fail_allocation_after(std::size_t successes);
void let_allocations_succeed();

/// Runs `body` on `count` threads at once, and joins them.
void from_threads(std::size_t count, const std::function<void()>& body);

[[nodiscard]] std::string own_thread_name();
[[nodiscard]] std::vector<int> own_cpus();

template <class T>
inline constexpr bool immovable = !std::is_move_constructible_v<T> && !std::is_move_assignable_v<T>;

inline void do_nothing() {}

[[noreturn]] inline void throw_boom() {
    throw std::runtime_error{"boom"};
}

[[nodiscard]] inline auto append(std::string& text, char letter) {
    return [&text, letter] { text += letter; };
}

/// A task that does nothing, but calls `action` when its last copy is destroyed.
template <class Action>
[[nodiscard]] auto when_destroyed(Action action) {
    return [guard = std::shared_ptr<void>{nullptr, [action = std::move(action)](void*) { action(); }}] {};
}

}  // namespace sluice::testing
