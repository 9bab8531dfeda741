#pragma once

#include <atomic>

#include <sluice/async/detail/operation.hpp>

namespace sluice::async::detail {

/// Lets one task wait for a condition that another party changes. A notification that comes while nobody
/// waits is kept for the next wait, so check the condition in a loop.
class wakeup {
public:
    class [[nodiscard]] waiter final : public operation {
    public:
        explicit waiter(wakeup& source) noexcept : source_{&source} {}
        /// Throws `cancelled` after a stop request.
        void await_resume() const;

    private:
        friend wakeup;

        void begin(io_context&) override;
        void cancel() noexcept override;

        wakeup* source_;
        bool cancelled_ = false;
    };

    [[nodiscard]] waiter wait() noexcept { return waiter{*this}; }
    /// Safe from any thread. The task resumes later, on its own context.
    void notify() noexcept;
    /// For the waiter's own thread: it resumes during this call, and may destroy this.
    void notify_here();

private:
    /// Null if nobody waits.
    [[nodiscard]] waiter* take_waiter() noexcept;

    std::atomic<void*> state_{nullptr};  // Null, the waiter, or `this` for a pending notification.
};

}  // namespace sluice::async::detail
