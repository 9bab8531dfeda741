#pragma once

#include <memory>
#include <optional>

#include <boost/container/small_vector.hpp>

#include "handlers/middleware/trace_start.hpp"
#include "upstream/call_plan.hpp"

namespace sluice::detail {

/// Adds one to a count for as long as it lives.
class counted {
public:
    counted(std::atomic<std::size_t>& count, bool counts) noexcept
        : count_{counts ? &count : nullptr}, before_{counts ? count++ : 0} {}
    ~counted() {
        if (count_) {
            --*count_;
        }
    }
    counted(const counted&) = delete;
    counted& operator=(const counted&) = delete;

    [[nodiscard]] bool has_others() const noexcept { return before_ > 0; }

private:
    std::atomic<std::size_t>* count_;
    std::size_t before_;
};

/// One try at a call: it waits for a slot, sends the request, and reads the answer. It holds the slot for as
/// long as it lives, and belongs to one I/O thread.
class attempt final : private unfinished_activity {
public:
    /// `number` counts from zero.
    attempt(const call_plan& plan, int number);

    /// Gives the whole answer, or only the head of a 2xx answer that the plan streams. Throws
    /// `upstream_error`.
    task<> run(response& answer);
    task<std::optional<std::string>> read_piece();

private:
    [[nodiscard]] bool is_streamed() const noexcept;
    [[nodiscard]] bool continues_request() const;
    void admit(bool others_hold_workers);
    task<> wait_for_slot();
    void send();
    void add_fields();
    [[nodiscard]] const executor* blocked_workers() const noexcept;
    /// Gives the time at which it is overdue.
    async::time_point track(async::time_point since);
    void track_if_scarce();
    [[nodiscard]] bool is_worker_wanted() const;
    void yield_worker_if_wanted();
    [[nodiscard]] upstream_error on_failure(const upstream_error& error);
    [[nodiscard]] activity so_far(async::time_point now) const override;
    void record(const attempt_outcome& outcome);
    void record_for_route(const attempt_outcome& outcome) const;
    void describe_span(activity& done, const attempt_outcome& outcome) const;

    const call_plan* plan_;
    int number_;
    async::time_point queued_;
    std::optional<async::time_point> sent_;
    std::string span_id_;
    /// The plan's fields, with those of the settings and of the request.
    boost::container::small_vector<field, 12> fields_;
    std::optional<traceparent_text> traceparent_;
    std::string time_left_;
    std::optional<stream_shares::share> stream_share_;
    std::optional<slot_pool::slot> slot_;
    bool is_slot_scarce_ = false;
    bool has_yielded_worker_ = false;
    std::optional<counted> streaming_;
    std::unique_ptr<transfer> transfer_;
    std::optional<overdue_calls::listing> listing_;
    std::optional<async::timer> worker_watch_;
};

}  // namespace sluice::detail
