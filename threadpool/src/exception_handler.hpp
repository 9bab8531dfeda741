#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace sluice::threadpool::detail {

/// Holds the user's handler, which any thread may replace, even from inside it.
class exception_handler {
public:
    using function = std::function<void(std::exception_ptr)>;

    void replace(function handler) {
        auto other = handler ? std::make_shared<const function>(std::move(handler)) : nullptr;
        const std::scoped_lock lock{mutex_};
        current_.swap(other);  // the old one is destroyed after the lock is released
    }

    /// For use in a `catch` block.
    void report_current() const noexcept {
        try {
            if (const auto handler = current()) {
                (*handler)(std::current_exception());
            }
        } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell
        }
    }

private:
    std::shared_ptr<const function> current() const {
        const std::scoped_lock lock{mutex_};
        return current_;
    }

    mutable std::mutex mutex_;
    std::shared_ptr<const function> current_;
};

}  // namespace sluice::threadpool::detail
