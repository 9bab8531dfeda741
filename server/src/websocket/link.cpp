#include "websocket/link.hpp"

#include <sluice/async/detail/loop_thread.hpp>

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

/// Waits for a message or the close.
class websocket_link::receiver final : public async::detail::operation {
public:
    explicit receiver(websocket_link& link) noexcept : link_{&link} {}

    /// What has arrived can be received even after a stop request.
    [[nodiscard]] bool await_ready() {
        if (link_->unreceived_weight_ == 0 && !link_->is_closed_) {
            return false;
        }
        const std::scoped_lock lock{link_->mutex_};
        return link_->try_receive(message);
    }
    void await_resume() const {
        if (is_cancelled_) {
            throw cancelled{};
        }
    }

    using operation::complete;
    void complete_soon() { is_on_origin_ ? complete_here() : complete(); }

    std::optional<websocket_message> message;

private:
    void begin(async::io_context& loop) override {
        is_on_origin_ = &loop == link_->origin_;
        if (const std::scoped_lock lock{link_->mutex_}; link_->try_receive(message)) {
            complete();
        } else {
            link_->waiting_receiver_ = this;
        }
    }
    void cancel() noexcept override {
        if (const std::scoped_lock lock{link_->mutex_}; link_->waiting_receiver_ == this) {
            link_->waiting_receiver_ = nullptr;
            is_cancelled_ = true;
            complete();
        }
    }

    websocket_link* link_;
    bool is_on_origin_ = false;
    bool is_cancelled_ = false;
};

task<> websocket_link::send(std::shared_ptr<websocket_link> self, outgoing_message message) {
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

bool websocket_link::try_send(outgoing_message& message) {
    const std::scoped_lock lock{mutex_};
    if (is_closed_ || (!unsent_.empty() && unsent_weight_ >= max_queue_)) {
        return false;
    }
    unsent_weight_ += weight(payload_of(unsent_.emplace_back(std::move(message))));
    has_unsent_.store(true, std::memory_order_release);
    if (!async::detail::is_current(*origin_) || !is_delivering_) {
        wake_connection();
    }
    return true;
}

task<std::optional<websocket_message>> websocket_link::receive(std::shared_ptr<websocket_link> self) {
    receiver next{*self};
    co_await next;
    co_return std::move(next.message);
}

bool websocket_link::try_receive(std::optional<websocket_message>& message) {
    if (is_closed_ || unreceived_weight_ >= max_unreceived) {
        wake_connection();
    }
    processing_message_ = !unreceived_.empty();
    if (processing_message_) {
        unreceived_weight_ -= weight(message.emplace(std::move(unreceived_.front())).data());
        unreceived_.pop_front();
    }
    return processing_message_ || is_closed_;
}

void websocket_link::add_task(task<> work) {
    if (const std::scoped_lock lock{mutex_}; !is_closed_) {
        tasks_.push_back(std::move(work));
        has_tasks_ = true;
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
    if (const std::scoped_lock lock{mutex_}; !is_closed_) {
        close_ = std::move(why);
        is_closed_ = true;
        if (waiting_receiver_) {
            std::exchange(waiting_receiver_, nullptr)->complete();
        }
        wake_senders();
        wake_connection();
    }
}

bool websocket_link::deliver(websocket_message&& message) {
    std::unique_lock lock{mutex_};
    if (is_closed_) {
        return false;
    }
    if (!waiting_receiver_) {
        unreceived_weight_ += weight(unreceived_.emplace_back(std::move(message)).data());
        return true;
    }
    receiver& waiting = *std::exchange(waiting_receiver_, nullptr);
    waiting.message = std::move(message);
    processing_message_ = true;
    lock.unlock();
    is_delivering_ = true;
    waiting.complete_soon();
    is_delivering_ = false;
    return true;
}

void websocket_link::take_unsent(std::vector<outgoing_message>& empty) {
    if (has_unsent_) {
        const std::scoped_lock lock{mutex_};
        has_unsent_.store(false, std::memory_order_relaxed);
        unsent_weight_ = 0;
        wake_senders();
        unsent_.swap(empty);
    }
}

std::vector<task<>> websocket_link::take_tasks() {
    if (!has_tasks_) {
        return {};
    }
    const std::scoped_lock lock{mutex_};
    has_tasks_ = false;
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
    std::vector<outgoing_message> dropped;
    take_unsent(dropped);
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
