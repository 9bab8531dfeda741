#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <boost/intrusive/list.hpp>

#include <sluice/async/clock.hpp>
#include <sluice/async/detail/inbox.hpp>

namespace sluice::detail {

using attribute_value = std::variant<std::string, std::int64_t, double, bool>;
using span_attributes = std::vector<std::pair<std::string, attribute_value>>;

struct job_run;

/// Which batch a job was in. Empty if it was in none.
[[nodiscard]] span_attributes batch_attributes(const job_run& run);

/// One piece of a request's work, of which there can be many.
struct activity {
    enum class kind : std::uint8_t { step, call, span };

    kind type = kind::span;
    /// The executor's or the upstream's, or the one that the application has chosen.
    std::string name{};
    async::time_point start{};
    async::time_point end{};
    /// How much of the time it spent in a queue.
    async::duration waited{};
    bool has_failed = false;

    // For its span. One that is empty gets a default.
    std::string span_id{};
    std::string span_name{};
    span_attributes attributes{};
};

/// A step or a call that has begun. A request can be answered before it ends, as at a deadline.
class unfinished_activity
    : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    /// As if it ended now.
    [[nodiscard]] virtual activity so_far(async::time_point now) const = 0;

protected:
    ~unfinished_activity() = default;
};

/// The moments in a request's life, in their order. Any but the first may be skipped.
enum class moment : std::uint8_t { began, body_wanted, body_read, queued, started, finished, sending, done };

/// Where a request's time has gone. Safe from any thread without a lock, except for `clear_activities` and
/// the unfinished activities, which belong to the request's I/O thread.
class timeline {
public:
    /// Later ones are only counted, so that a request that lasts for hours does not grow.
    static constexpr std::size_t max_activities = 128;

    timeline() = default;
    ~timeline() { clear_activities(); }
    timeline(const timeline&) = delete;
    timeline& operator=(const timeline&) = delete;

    /// Forgets all other moments.
    void begin(async::time_point now) noexcept {
        for (auto& each : moments_) {
            each.store(not_yet, std::memory_order_relaxed);
        }
        mark(moment::began, now);
    }
    void mark(moment passed, async::time_point when) noexcept {
        moments_[static_cast<std::size_t>(passed)].store(when, std::memory_order_relaxed);
    }
    [[nodiscard]] std::optional<async::time_point> time_of(moment wanted) const noexcept {
        const async::time_point when =
            moments_[static_cast<std::size_t>(wanted)].load(std::memory_order_relaxed);
        return when == not_yet ? std::nullopt : std::optional{when};
    }

    /// For an activity that has ended.
    void add(activity ended) noexcept;
    /// In the order in which they began.
    [[nodiscard]] std::vector<const activity*> activities(std::optional<activity::kind> only = {}) const;
    /// It stays until it unlinks itself.
    void add_unfinished(unfinished_activity& begun) noexcept { unfinished_.push_back(begun); }
    [[nodiscard]] std::vector<activity> unfinished_activities(async::time_point now) const;
    [[nodiscard]] std::size_t dropped_activities() const noexcept;
    void clear_activities() noexcept {
        if (offered_.load(std::memory_order_relaxed) > 0) {
            free_activities();
        }
    }

private:
    struct node;

    void free_activities() noexcept;

    static constexpr async::time_point not_yet = async::time_point::max();

    std::array<std::atomic<async::time_point>, static_cast<std::size_t>(moment::done) + 1> moments_{};
    async::detail::inbox<node> activities_;
    std::atomic<std::size_t> offered_{0};
    boost::intrusive::list<unfinished_activity, boost::intrusive::constant_time_size<false>> unfinished_;
};

}  // namespace sluice::detail
