#pragma once

#include <optional>

#include <sluice/async/clock.hpp>

namespace sluice::async {
class io_context;
}

namespace sluice::async::detail {

/// What an `io_context` sleeps in instead of Asio, until somebody asks for its `asio()`. Only a thread that
/// sleeps in Asio learns of the handlers that other threads post there, so the sleep then goes back for good.
class sleep_driver {
public:
    /// Looks for events without sleeping.
    virtual void poll() = 0;
    /// Sleeps until there is an event, or the wake descriptor is written to. May return early.
    virtual void sleep(std::optional<duration> longest) = 0;
    /// The context sleeps in Asio from now on, and does not call the driver again.
    virtual void on_dismissed() = 0;

protected:
    ~sleep_driver() = default;

    /// For a context that has no host, and has not run yet. Gives the wake descriptor, which is to be watched
    /// edge-triggered, and never read.
    [[nodiscard]] int take_over(io_context& context) noexcept;
};

}  // namespace sluice::async::detail
