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
    void begin_one() {
        change([](counts& all) { ++all.begun; });
    }
    void end_one(bool succeeded) {
        change([succeeded](counts& all) { ++(succeeded ? all.done : all.failed); });
    }
    /// Undoes `begin_one`, so that a picture counts once however often it is sent.
    void withdraw_one() {
        change([](counts& all) { --all.begun; });
    }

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
    template <class Edit>
    void change(Edit edit) {
        const std::scoped_lock lock{mutex_};
        edit(counts_);
        ++version_;
        changes_.publish(as_event());
    }

    [[nodiscard]] sluice::event as_event() const {
        return {.data = sluice::to_json(counts_), .id = std::to_string(version_)};
    }

    std::mutex mutex_;
    counts counts_;
    std::uint64_t version_ = 0;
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
