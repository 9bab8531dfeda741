#pragma once

#include <map>
#include <optional>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/operation.hpp>
#include <sluice/async/task.hpp>
#include <sluice/async/unique_function.hpp>

namespace sluice::async {

class io_context;

/// Calls a function inside a context's `run()` at a given time. For that context's thread only. Once the
/// timer is cancelled or destroyed, the function is not called, even if it was due. The function may set the
/// timer again, or destroy the timer as its last action.
class timer {
public:
    timer(io_context& context, unique_function<void()> on_expiry) noexcept;
    ~timer() { cancel(); }
    timer(const timer&) = delete;
    timer& operator=(const timer&) = delete;

    /// Replaces any earlier time.
    void expire_at(time_point when);
    void expire_after(duration delay);
    /// False from when its function is called.
    [[nodiscard]] bool is_waiting() const noexcept { return entry_.has_value(); }
    /// Returns whether it was waiting.
    bool cancel() noexcept;

private:
    friend class detail::timer_queue;

    io_context* context_;
    unique_function<void()> on_expiry_;
    std::optional<std::multimap<time_point, timer*>::iterator> entry_;
};

/// `co_await sleep_for(10ms)` resumes on the same context, or throws `cancelled` on a stop request.
class [[nodiscard]] sleep_for final : public detail::operation {
public:
    explicit sleep_for(duration delay) noexcept : delay_{delay} {}
    void await_resume() const;

private:
    void begin(io_context& context) override;
    void cancel() noexcept override;

    duration delay_;
    std::optional<timer> timer_;
    bool cancelled_ = false;
};

}  // namespace sluice::async

namespace sluice {
using async::sleep_for;
}  // namespace sluice
