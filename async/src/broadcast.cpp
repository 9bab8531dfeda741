#include <algorithm>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include <sluice/async/detail/broadcast.hpp>
#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/io_context.hpp>

namespace sluice::async::detail {

/// One subscriber's place in a `message_log`, whose mutex guards it.
class mailbox {
public:
    std::shared_ptr<message_log> log;
    std::size_t capacity = 0;
    std::uint64_t next = 0;  // The number of the next message to read.
    std::list<mailbox*>::iterator place;
    /// Set once it has lagged: the messages that it had not read then, newest first.
    std::optional<std::vector<message_ptr>> leftovers;
    wakeup arrival;
};

/// The messages of a topic that some subscriber has yet to read. All subscribers share it, and their loops
/// wake them a few at a time. So a message to thousands holds up neither its publisher nor any loop.
class message_log : public std::enable_shared_from_this<message_log> {
public:
    void add(mailbox& box) {
        const std::scoped_lock lock{mutex_};
        box.next = end();
        box.place = followers_.insert(followers_.end(), &box);
        next_lag_check_ = std::min(next_lag_check_, lag_point(box));
    }

    void remove(mailbox& box) {
        std::vector<message_ptr>
            unread;  // A message's destructor is the application's code, so it runs unlocked.
        if (const std::scoped_lock lock{mutex_}; !box.leftovers) {
            unread = detach(box);
        }
    }

    /// A null `message` ends the topic.
    void publish(const message_ptr& message) {
        const std::scoped_lock lock{mutex_};
        has_ended_ = !message;
        if (message && end() >= next_lag_check_) {
            drop_laggards();
        }
        if (message && !followers_.empty()) {
            entries_.push_back({message, followers_.size()});
        }
        for (const auto& [loop, group] : groups_) {
            group->due.splice(group->due.end(), group->waiting);
            ++group->round;
            if (!group->is_posted) {
                wake_some(*loop, group);
            }
        }
    }

    task<message_ptr> take(mailbox& box) {
        if (const inherited_state& inherited = co_await own_inherited_state{}; inherited.context) {
            inherited.context->follows_topic = true;
        }
        for (;;) {
            std::unique_lock lock{mutex_};
            if (message_ptr message = try_take(box); message || box.leftovers || has_ended_) {
                co_return message;
            }
            const waiter place{*this, box};
            lock.unlock();
            co_await box.arrival.wait();
        }
    }

    [[nodiscard]] bool has_lagged(const mailbox& box) {
        const std::scoped_lock lock{mutex_};
        return box.leftovers.has_value();
    }

private:
    struct entry {
        message_ptr message;
        std::size_t readers_left;
    };
    struct waiter;
    /// The subscribers that are waiting on one loop.
    struct loop_group {
        std::list<waiter*> waiting;
        std::list<waiter*> due;   // Those with something to read.
        std::uint64_t round = 0;  // Counts the moves from `waiting` to `due`.
        bool is_posted = false;
    };

    /// Made with the mutex held, and destroyed without.
    struct waiter {
        waiter(message_log& owner, mailbox& box) : owner{&owner}, box{&box}, loop{&io_context::current()} {
            std::shared_ptr<loop_group>& shared = owner.groups_[loop];
            group = shared = shared ? shared : std::make_shared<loop_group>();
            round = group->round;
            place = group->waiting.insert(group->waiting.end(), this);
        }
        ~waiter() {
            const std::scoped_lock lock{owner->mutex_};
            if (!was_woken) {
                (round == group->round ? group->waiting : group->due).erase(place);
            }
            // The loop may be destroyed once none of its tasks is waiting.
            if (const auto found = owner->groups_.find(loop); found != owner->groups_.end() &&
                                                              found->second->waiting.empty() &&
                                                              found->second->due.empty()) {
                owner->groups_.erase(found);
            }
        }
        waiter(const waiter&) = delete;
        waiter& operator=(const waiter&) = delete;

        message_log* owner;
        mailbox* box;
        io_context* loop;
        std::shared_ptr<loop_group> group;
        std::uint64_t round = 0;
        std::list<waiter*>::iterator place;
        bool was_woken = false;
    };

    [[nodiscard]] std::uint64_t end() const noexcept { return first_ + entries_.size(); }
    [[nodiscard]] static std::uint64_t lag_point(const mailbox& box) noexcept {
        return box.next + std::min<std::uint64_t>(box.capacity, UINT64_MAX - box.next);
    }

    message_ptr try_take(mailbox& box) noexcept {
        message_ptr message;
        if (box.leftovers && !box.leftovers->empty()) {
            message = std::move(box.leftovers->back());
            box.leftovers->pop_back();
        } else if (!box.leftovers && box.next < end()) {
            entry& found = entries_[box.next++ - first_];
            message = found.message;
            if (--found.readers_left == 0) {  // Messages are read in order, so it is the oldest.
                entries_.pop_front();
                ++first_;
            }
        }
        return message;
    }

    /// Gives the unread messages, newest first.
    std::vector<message_ptr> detach(mailbox& box) {
        std::vector<message_ptr> unread(end() - box.next);
        std::generate(unread.rbegin(), unread.rend(), [&] { return try_take(box); });
        followers_.erase(box.place);
        return unread;
    }

    void drop_laggards() {
        next_lag_check_ = UINT64_MAX;
        for (auto each = followers_.begin(); each != followers_.end();) {
            if (mailbox& box = **each++; end() >= lag_point(box)) {
                box.leftovers = detach(box);
            } else {
                next_lag_check_ = std::min(next_lag_check_, lag_point(box));
            }
        }
    }

    void wake_some(io_context& loop, const std::shared_ptr<loop_group>& group) {
        constexpr int max_in_a_turn = 16;
        // Delaying the loop's other work is better than dropping a subscriber that would have kept up.
        const auto is_about_to_lag = [this](const mailbox& box) {
            return box.leftovers || end() - box.next > box.capacity / 4;
        };
        for (int count = 0;
             !group->due.empty() && (count < max_in_a_turn || is_about_to_lag(*group->due.front()->box));
             ++count) {
            group->due.front()->was_woken = true;
            group->due.front()->box->arrival.notify();
            group->due.pop_front();
        }
        group->is_posted = !group->due.empty();
        if (group->is_posted) {
            loop.post([self = shared_from_this(), &loop, group] {
                const std::scoped_lock lock{self->mutex_};
                self->wake_some(loop, group);
            });
        }
    }

    std::mutex mutex_;
    std::deque<entry> entries_;
    std::uint64_t first_ = 0;  // The number of the oldest entry.
    std::list<mailbox*> followers_;
    std::uint64_t next_lag_check_ = UINT64_MAX;  // No follower can lag before the log ends there.
    std::map<io_context*, std::shared_ptr<loop_group>> groups_;
    bool has_ended_ = false;
};

void mailbox_release::operator()(mailbox* box) const noexcept {
    box->log->remove(*box);
    delete box;
}

task<message_ptr> receive(mailbox& box) {
    return box.log->take(box);
}

bool has_lagged(mailbox& box) {
    return box.log->has_lagged(box);
}

broadcast::broadcast() : log_{std::make_shared<message_log>()} {}

broadcast::~broadcast() {
    publish(nullptr);
}

void broadcast::publish(const message_ptr& message) {
    log_->publish(message);
}

mailbox_handle broadcast::subscribe(std::size_t capacity) {
    auto box = std::make_unique<mailbox>();
    box->log = log_;
    box->capacity = capacity;
    log_->add(*box);
    return mailbox_handle{box.release()};
}

}  // namespace sluice::async::detail
