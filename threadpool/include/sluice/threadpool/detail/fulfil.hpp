#pragma once

#include <exception>
#include <functional>
#include <future>
#include <type_traits>
#include <utility>

namespace sluice::threadpool::detail {

/// Calls `f`, and stores its result or exception in `promise`. Returns the exception, or null. A
/// `std::packaged_task` would hide the failure, and keep the callable alive for as long as the future.
template <class Result, class F, class... Args>
std::exception_ptr fulfil(std::promise<Result>& promise, F&& f, Args&&... args) {
    try {
        if constexpr (std::is_void_v<Result>) {
            std::invoke(std::forward<F>(f), std::forward<Args>(args)...);
            promise.set_value();
        } else {
            promise.set_value(std::invoke(std::forward<F>(f), std::forward<Args>(args)...));
        }
        return nullptr;
    } catch (...) {
        promise.set_exception(std::current_exception());
        return std::current_exception();
    }
}

}  // namespace sluice::threadpool::detail
