#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <sluice/async/detail/broadcast.hpp>
#include <sluice/async/task.hpp>

namespace sluice::async {

/// One subscriber's unread messages from a `topic`. For one task at a time; it may outlive the topic.
template <class T>
class subscription {
public:
    explicit subscription(detail::mailbox_handle box) noexcept : box_{std::move(box)} {}

    /// Waits for the next message, inside an `io_context`. After the topic is destroyed or the subscription
    /// has lagged, it gives the messages that are still queued, and then nothing.
    task<std::optional<T>> next() {
        const detail::message_ptr message = co_await detail::receive(*box_);
        co_return message ? std::optional{detail::published<T>::value_of(*message)} : std::nullopt;
    }

    /// Whether it was dropped for falling too far behind.
    [[nodiscard]] bool lagged() const { return detail::has_lagged(*box_); }

    /// For sluice's own use.
    [[nodiscard]] detail::mailbox_handle release() && noexcept { return std::move(box_); }

private:
    detail::mailbox_handle box_;
};

/// Broadcasts each message to every subscriber, on any thread, in the same order for all. Safe from any
/// thread. Publishing never waits: a subscriber that has `capacity` unread messages is dropped instead of
/// missing one.
template <class T>
class topic {
public:
    void publish(T message) { core_.publish(std::make_shared<detail::published<T>>(std::move(message))); }

    /// The subscription gets the messages that are published from now on.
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
