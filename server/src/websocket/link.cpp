#include "websocket/link.hpp"

namespace sluice::detail {

/// Registers a waiting sender. `change` is notified when the queue has room again or the link closes.
class websocket_link::send_waiter {
public:
    explicit send_waiter(websocket_link& link) : link_{&link} {
        const std::scoped_lock lock{link.mutex_};
        place_ = link.waiting_senders_.insert(link.waiting_senders_.end(), &change);
    }
    ~send_waiter() {
        const std::scoped_lock lock{link_->mutex_};
        link_->waiting_senders_.erase(place_);
    }
    send_waiter(const send_waiter&) = delete;
    send_waiter& operator=(const send_waiter&) = delete;

    async::detail::wakeup change;

private:
    websocket_link* link_;
    std::list<async::detail::wakeup*>::iterator place_;
};

task<> websocket_link::send(std::shared_ptr<websocket_link> self, websocket_message message) {
    if (self->try_send(message)) {
        co_return;
    }
    send_waiter place{*self};
    while (!self->try_send(message)) {
        if (self->closed()) {
            throw cancelled{};
        }
        co_await place.change.wait();
    }
}

bool websocket_link::try_send(websocket_message& message) {
    const std::scoped_lock lock{mutex_};
    if (closed_ || (!unsent_.empty() && unsent_weight_ >= max_queue_)) {
        return false;
    }
    unsent_weight_ += weight(unsent_.emplace_back(std::move(message)));
    wake_connection();
    return true;
}

task<std::optional<websocket_message>> websocket_link::receive(std::shared_ptr<websocket_link> self) {
    for (;;) {
        {
            const std::scoped_lock lock{self->mutex_};
            if (self->closed_ || self->unreceived_weight_ >= max_unreceived) {
                self->wake_connection();
            }
            self->processing_message_ = !self->unreceived_.empty();
            if (self->processing_message_) {
                websocket_message message = std::move(self->unreceived_.front());
                self->unreceived_.pop_front();
                self->unreceived_weight_ -= weight(message);
                co_return message;
            }
            if (self->closed_) {
                co_return std::nullopt;
            }
        }
        co_await self->arrival_.wait();
    }
}

void websocket_link::add_task(task<> work) {
    if (const std::scoped_lock lock{mutex_}; !closed_) {
        tasks_.push_back(std::move(work));
        wake_connection();
    }
}

void websocket_link::leave(std::uint16_t code) {
    close({.code = code});
    const std::scoped_lock lock{mutex_};
    handler_left_ = true;
    wake_connection();
}

void websocket_link::close(websocket_close why) {
    if (const std::scoped_lock lock{mutex_}; !closed_) {
        closed_ = std::move(why);
        arrival_.notify();
        wake_senders();
        wake_connection();
    }
}

std::optional<websocket_close> websocket_link::closed() const {
    const std::scoped_lock lock{mutex_};
    return closed_;
}

bool websocket_link::deliver(websocket_message message) {
    const std::scoped_lock lock{mutex_};
    if (closed_) {
        return false;
    }
    unreceived_weight_ += weight(unreceived_.emplace_back(std::move(message)));
    arrival_.notify();
    return true;
}

bool websocket_link::is_backed_up() const {
    const std::scoped_lock lock{mutex_};
    return !closed_ && unreceived_weight_ >= max_unreceived;
}

std::vector<websocket_message> websocket_link::take_unsent() {
    const std::scoped_lock lock{mutex_};
    unsent_weight_ = 0;
    wake_senders();
    return std::exchange(unsent_, {});
}

std::vector<task<>> websocket_link::take_tasks() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(tasks_, {});
}

bool websocket_link::handler_is_busy() const {
    const std::scoped_lock lock{mutex_};
    return !handler_left_ && (processing_message_ || !unreceived_.empty());
}

bool websocket_link::handler_has_left() const {
    const std::scoped_lock lock{mutex_};
    return handler_left_;
}

void websocket_link::detach() noexcept {
    {
        const std::scoped_lock lock{mutex_};
        encoder_ = nullptr;
    }
    close({.code = websocket_close::lost});
    std::ignore = take_unsent();
    std::ignore = take_tasks();  // The tasks hold references to this link.
}

void websocket_link::wake_connection() {
    // Post under the lock, as the context may be destroyed once the link is detached.
    if (encoder_ && !std::exchange(turn_is_due_, true)) {
        origin_->post([self = shared_from_this()] { self->take_turn(); });
    }
}

void websocket_link::wake_senders() noexcept {
    for (async::detail::wakeup* const sender : waiting_senders_) {
        sender->notify();
    }
}

void websocket_link::take_turn() {
    {
        const std::scoped_lock lock{mutex_};
        turn_is_due_ = false;
    }
    if (encoder_) {
        encoder_->wake_tunnel();
    }
}

}  // namespace sluice::detail
