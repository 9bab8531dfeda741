#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/cycle_count.hpp>
#include <sluice/async/logger.hpp>
#include <sluice/async/scheduler.hpp>

namespace boost::asio {
class io_context;
}

namespace sluice::async {

namespace detail {
class asio_reactor;
class sleep_driver;
}  // namespace detail

struct io_context_options {
    logger log{};
    /// Replaces the steady clock for the context's timers.
    manual_clock* clock = nullptr;
    /// An existing Asio context to use, instead of making one. The one thread that runs the host also runs
    /// this context's callbacks, and the host does not run out of work until `stop()`. The host must outlive
    /// this context.
    boost::asio::io_context* host = nullptr;
};

/// A scheduler that sleeps in an Asio reactor, so that its callbacks can wait for timers, signals and
/// sockets. Neither callbacks nor events can starve the other. The thread rules are the scheduler's.
/// Timers and sockets belong to the thread that runs the context, and must not outlive it.
class io_context {
public:
    io_context();
    explicit io_context(const io_context_options& options);
    ~io_context();
    io_context(const io_context&) = delete;
    io_context& operator=(const io_context&) = delete;

    /// The context whose callback is running on this thread. Throws `std::logic_error` if there is none.
    [[nodiscard]] static io_context& current();
    /// The same, or null.
    [[nodiscard]] static io_context* try_current() noexcept;

    [[nodiscard]] scheduler& get_scheduler() noexcept { return scheduler_; }
    /// The reactor, for Asio-based libraries; see <sluice/async/asio.hpp>. Never run or stop it yourself.
    [[nodiscard]] boost::asio::io_context& asio() noexcept;
    /// The manual clock from the options, or null.
    [[nodiscard]] manual_clock* clock() const noexcept { return clock_; }
    [[nodiscard]] time_point now() const noexcept { return async::now(clock_); }
    /// A cached `now()`, for use inside a callback: the time at which the loop's current turn began, or of a
    /// later `refresh_now()`.
    [[nodiscard]] time_point recent_now() const noexcept {
        return clock_ ? clock_->now() : scheduler_.recent_now_;
    }

    /// Updates `recent_now()` to within a few microseconds of `now()`, and returns it. For use inside a
    /// callback.
    time_point refresh_now() noexcept {
        // The CPU's counter is far cheaper than the clock, which waits for all earlier instructions.
        const detail::cycle_count cycles = detail::read_cycle_count();
        if (cycles.now - refreshed_at_cycle_ < cycles.negligible) {
            return recent_now();
        }
        refreshed_at_cycle_ = cycles.now;
        return clock_ ? clock_->now() : scheduler_.recent_now_ = std::chrono::steady_clock::now();
    }

    template <class F>
    void post(F&& job_or_handle) {
        scheduler_.post(std::forward<F>(job_or_handle));
    }
    [[nodiscard]] auto schedule() noexcept { return scheduler_.schedule(); }

    void run();
    std::size_t poll();
    void stop() noexcept { scheduler_.stop(); }
    void restart() noexcept { scheduler_.restart(); }
    [[nodiscard]] bool is_running() const noexcept { return scheduler_.is_running(); }

private:
    friend class timer;
    friend detail::asio_reactor;
    friend detail::sleep_driver;

    [[nodiscard]] detail::timer_queue& timers() const noexcept;
    void take_hosted_turn() noexcept;

    manual_clock* clock_;
    std::uint64_t refreshed_at_cycle_ = 0;
    scheduler scheduler_;
};

}  // namespace sluice::async
