#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::async::detail {

/// Erases a task's type: its value goes to `destination`, and its exception to the awaiter.
template <class T>
task<> deliver(task<T> work, outcome_of<T>& destination) {
    if constexpr (std::is_void_v<T>) {
        co_await std::move(work);
    } else {
        destination.return_value(co_await std::move(work));
    }
}

/// Runs `work`, frees its frame, and only then calls `on_end` with its exception or null.
task<> supervise(task<> work, unique_function<void(std::exception_ptr)> on_end);

}  // namespace sluice::async::detail
