#include <deque>
#include <list>
#include <mutex>

#include <sluice/async/detail/broadcast.hpp>
#include <sluice/async/detail/wakeup.hpp>

namespace sluice::async::detail {

struct broadcast::subscribers {
    std::mutex mutex;
    std::list<mailbox*> boxes;
};

/// One subscriber's queue. It has its own lock, so a reader does not wait for a whole broadcast.
class mailbox {
public:
    mailbox(std::shared_ptr<broadcast::subscribers> all, std::size_t capacity)
        : all_{std::move(all)}, capacity_{capacity} {
        const std::scoped_lock lock{all_->mutex};
        place_ = all_->boxes.insert(all_->boxes.end(), this);
    }

    ~mailbox() {
        const std::scoped_lock lock{all_->mutex};
        all_->boxes.erase(place_);
    }

    mailbox(const mailbox&) = delete;
    mailbox& operator=(const mailbox&) = delete;

    /// A null `message` closes the mailbox.
    void put(const std::shared_ptr<const void>& message) {
        if (const std::scoped_lock lock{mutex_}; !closed_) {
            lagged_ = message && unread_.size() >= capacity_;
            closed_ = !message || lagged_;
            if (!closed_) {
                unread_.push_back(message);
            }
        }
        arrival_.notify();
    }

    task<std::shared_ptr<const void>> take() {
        for (;;) {
            if (const std::scoped_lock lock{mutex_}; !unread_.empty()) {
                std::shared_ptr<const void> message = std::move(unread_.front());
                unread_.pop_front();
                co_return message;
            } else if (closed_) {
                co_return nullptr;
            }
            co_await arrival_.wait();
        }
    }

    bool lagged() {
        const std::scoped_lock lock{mutex_};
        return lagged_;
    }

private:
    std::shared_ptr<broadcast::subscribers> all_;
    std::list<mailbox*>::iterator place_;
    std::size_t capacity_;
    std::mutex mutex_;
    std::deque<std::shared_ptr<const void>> unread_;
    bool closed_ = false;
    bool lagged_ = false;
    wakeup arrival_;
};

void mailbox_release::operator()(mailbox* box) const noexcept {
    delete box;
}

task<std::shared_ptr<const void>> receive(mailbox& box) {
    return box.take();
}

bool has_lagged(mailbox& box) {
    return box.lagged();
}

broadcast::broadcast() : subscribers_{std::make_shared<subscribers>()} {}

broadcast::~broadcast() {
    publish(nullptr);
}

void broadcast::publish(const std::shared_ptr<const void>& message) {
    const std::scoped_lock lock{subscribers_->mutex};
    for (mailbox* box : subscribers_->boxes) {
        box->put(message);
    }
}

mailbox_handle broadcast::subscribe(std::size_t capacity) {
    return mailbox_handle{new mailbox{subscribers_, capacity}};
}

}  // namespace sluice::async::detail
