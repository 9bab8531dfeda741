#pragma once

#include <map>
#include <vector>

#include <sluice/async/clock.hpp>
#include <sluice/async/timer.hpp>

namespace sluice::async::detail {

/// A context's timers, in order of expiry. They share one alarm, which is never moved to a later time: most
/// timers are cancelled, and a spurious wake-up is cheaper than resetting the alarm for each.
class timer_queue {
public:
    timer_queue(const timer_queue&) = delete;
    timer_queue& operator=(const timer_queue&) = delete;

    /// Between these two calls a manual clock may `ring()` from any thread, so the context must be fully
    /// constructed.
    void follow_clock();
    void leave_clock() noexcept;

    void add(timer& waiting, time_point when);
    void remove(timer& waiting) noexcept;
    /// Posts a callback that fires the due timers. Safe from any thread.
    void ring();

protected:
    timer_queue(io_context& context, manual_clock* clock) noexcept : context_{&context}, clock_{clock} {}
    ~timer_queue() = default;

    /// Schedules `ring()` for `when` on the steady clock, replacing any earlier alarm.
    virtual void set_alarm(time_point when) = 0;

private:
    void fire_due();
    void cover_earliest();

    io_context* context_;
    manual_clock* clock_;
    std::multimap<time_point, timer*> waiting_;
    std::vector<std::multimap<time_point, timer*>::node_type> spare_nodes_;
    time_point alarm_ = time_point::max();
};

}  // namespace sluice::async::detail
