#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/io_context.hpp>
#include <sluice/server/websocket_session.hpp>

#include "dispatch/response_encoder.hpp"
#include "websocket/frame_writer.hpp"

namespace sluice::detail {

/// The two bounded queues between a WebSocket's connection and the application. The application may be on any
/// thread, and may keep this after the connection has closed. Its calls wake the connection on the I/O
/// thread.
class websocket_link : public std::enable_shared_from_this<websocket_link> {
public:
    /// Reading from the client pauses while the total `weight` of the unreceived messages is at least this.
    static constexpr std::size_t max_unreceived = 65'536;

    /// A message's cost against a queue's limit, with overhead so that empty messages count too.
    [[nodiscard]] static std::size_t weight(std::string_view payload) noexcept {
        return payload.size() + sizeof(websocket_message);
    }

    websocket_link(async::io_context& origin, response_encoder& encoder, std::size_t max_queue,
                   std::string subprotocol)
        : origin_{&origin}, encoder_{&encoder}, max_queue_{max_queue}, subprotocol_{std::move(subprotocol)} {}

    // For the application.
    static task<> send(std::shared_ptr<websocket_link> self, outgoing_message message);
    /// Moves from `message` only if it succeeds.
    bool try_send(outgoing_message& message);
    static task<std::optional<websocket_message>> receive(std::shared_ptr<websocket_link> self);
    void add_task(task<> work);
    /// Called when the handler has ended.
    void leave(std::uint16_t code);
    [[nodiscard]] const std::string& subprotocol() const noexcept { return subprotocol_; }

    // For both sides. Only the first call has an effect. Neither queue accepts messages afterwards.
    void close(websocket_close why);
    /// Null until then.
    [[nodiscard]] const websocket_close* closed() const noexcept { return is_closed_ ? &close_ : nullptr; }

    // For the connection, on its thread.

    /// A handler that is waiting on this thread runs during the call. False if the link has closed.
    bool deliver(websocket_message&& message);
    [[nodiscard]] bool is_backed_up() const noexcept {
        return !is_closed_ && unreceived_weight_ >= max_unreceived;
    }
    /// Exchanges the unsent messages for an empty list.
    void take_unsent(std::vector<outgoing_message>& empty);
    [[nodiscard]] std::vector<task<>> take_tasks();
    /// Whether the handler has a message waiting, or is still processing the last one that it received.
    [[nodiscard]] bool handler_is_busy() const;
    [[nodiscard]] bool handler_has_left() const;
    void detach() noexcept;

private:
    class send_waiter;
    class receiver;

    // These need the lock.
    void wake_connection();
    void wake_senders() noexcept;
    /// False if there is nothing to receive yet.
    [[nodiscard]] bool try_receive(std::optional<websocket_message>& message);

    void take_turn();

    mutable std::mutex mutex_;  // The atomics may be read without it.
    async::io_context* origin_;
    response_encoder* encoder_;  // Null once detached.
    std::size_t max_queue_;
    std::string subprotocol_;
    websocket_close close_;
    std::atomic<bool> is_closed_{false};
    std::vector<task<>> tasks_;
    std::atomic<bool> has_tasks_{false};

    std::vector<outgoing_message> unsent_;
    std::size_t unsent_weight_ = 0;
    std::atomic<bool> has_unsent_{false};
    std::list<async::detail::wakeup*> waiting_senders_;

    std::list<websocket_message> unreceived_;  // Unlike a deque, it takes no memory while empty.
    std::atomic<std::size_t> unreceived_weight_{0};
    receiver* waiting_receiver_ = nullptr;

    bool turn_is_due_ = false;
    bool is_delivering_ = false;  // For the connection's thread only. It sends right afterwards, unasked.
    bool processing_message_ = false;
    bool handler_left_ = false;
};

}  // namespace sluice::detail
