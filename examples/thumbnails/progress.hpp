#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <sluice/sluice.hpp>

namespace thumbnails {

struct counts {
    std::uint64_t begun = 0;
    std::uint64_t done = 0;
    std::uint64_t failed = 0;
};
BOOST_DESCRIBE_STRUCT(counts, (), (begun, done, failed))

/// How far one user's pictures have come. Safe from any thread.
class progress {
public:
    void begin_one() { count(&counts::begun); }
    void end_one(bool succeeded) { count(succeeded ? &counts::done : &counts::failed); }

    /// A producer of events: the counts now, and after each change. Every event holds all the counts, so a
    /// browser that reconnects has nothing to catch up on.
    auto follow() {
        const std::scoped_lock lock{mutex_};
        return [first = std::optional{as_event()},
                changes = changes_.subscribe()]() mutable -> sluice::task<std::optional<sluice::event>> {
            if (first) {
                co_return std::exchange(first, std::nullopt);
            }
            co_return co_await changes.next();
        };
    }

private:
    void count(std::uint64_t counts::* which) {
        const std::scoped_lock lock{mutex_};
        ++(counts_.*which);
        changes_.publish(as_event());
    }

    [[nodiscard]] sluice::event as_event() const {
        return {.data = sluice::to_json(counts_),
                .id = std::to_string(counts_.begun + counts_.done + counts_.failed)};
    }

    std::mutex mutex_;
    counts counts_;
    sluice::topic<sluice::event> changes_;
};

class progress_board {
public:
    explicit progress_board(const std::vector<std::string>& users) {
        for (const std::string& user : users) {
            by_user_[user];
        }
    }

    [[nodiscard]] progress& of(const std::string& user) { return by_user_.at(user); }

private:
    std::map<std::string, progress> by_user_;
};

}  // namespace thumbnails
