#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <sluice/async/detail/broadcast.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async {

/// What one reader has yet to read of a `topic`. For one task at a time; it may outlive the topic.
template <class T>
class subscription {
public:
    explicit subscription(detail::mailbox_handle box) noexcept : box_{std::move(box)} {}

    /// Waits for the next message, inside an `io_context`. Gives nothing once it has read all that it was
    /// sent before the topic was destroyed, or before it lagged.
    task<std::optional<T>> next() {
        const std::shared_ptr<const void> message = co_await detail::receive(*box_);
        co_return message ? std::optional{*static_cast<const T*>(message.get())} : std::nullopt;
    }

    /// Whether it was dropped for falling too far behind.
    [[nodiscard]] bool lagged() const { return detail::has_lagged(*box_); }

private:
    detail::mailbox_handle box_;
};

/// Gives each message to every subscriber, on whichever threads they wait, all in the same order.
/// Safe from any thread. Publishing never waits for a subscriber: one that has `capacity` messages unread
/// is dropped, and so never sees a gap.
template <class T>
class topic {
public:
    void publish(T message) { core_.publish(std::make_shared<const T>(std::move(message))); }

    /// It gets the messages from now on.
    [[nodiscard]] subscription<T> subscribe(std::size_t capacity = 256) {
        return subscription<T>{core_.subscribe(capacity)};
    }

private:
    detail::broadcast core_;
};

}  // namespace sluice::async

namespace sluice {
using async::subscription;
using async::topic;
}  // namespace sluice
