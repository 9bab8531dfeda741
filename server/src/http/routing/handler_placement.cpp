#include "http/routing/handler_placement.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::chrono::milliseconds debt_to_move{10};
/// About what the trip to a worker and back would add to a cheap run.
constexpr std::chrono::microseconds price_of_moving{20};
/// Watching then costs at most a few percent of the time that gave cause for it.
constexpr std::chrono::microseconds time_for_each_watched_run{50};

constexpr std::int64_t cheap_runs_to_return = 8;
constexpr std::chrono::seconds cheap_time_to_return{2};
/// A route that moves again this soon after its return needs twice the evidence for the next.
constexpr std::chrono::minutes relapse_time{10};
constexpr std::int64_t max_caution = 256;

}  // namespace

handler_placement::change handler_placement::fix() noexcept {
    return place_.exchange(place::fixed) >= place::cpu_workers ? change::returned : change::none;
}

void handler_placement::on_unmeasured_long_run(async::duration took) noexcept {
    if (where() != place::unwatched || is_updating_.test_and_set()) {
        return;
    }
    if (where() == place::unwatched) {
        watch_after(took);
        go_to(place::watched);
    }
    is_updating_.clear();
}

handler_placement::change handler_placement::record(handler_run run, async::time_point now) noexcept {
    if (where() == place::fixed || is_updating_.test_and_set()) {
        return change::none;
    }
    const change made = has_moved() ? record_on_worker(run, now) : record_on_io_thread(run, now);
    was_watched_ = true;
    is_updating_.clear();
    return made;
}

handler_placement::change handler_placement::record_on_io_thread(handler_run run,
                                                                 async::time_point now) noexcept {
    if (run.total() < long_run) {
        debt_ -= std::min<async::duration>(debt_, price_of_moving);
        if (--runs_to_watch_ <= 0) {
            debt_ = {};
            go_to(place::unwatched);
        }
        return change::none;
    }
    note_long_run(run, now);
    watch_after(run.total());
    debt_ += run.total();
    if (debt_ < debt_to_move) {
        go_to(place::watched);
        return change::none;
    }
    const bool is_relapse = returned_at_ != async::time_point{} && now - returned_at_ < relapse_time;
    backoff_factor_ = is_relapse ? std::min(2 * backoff_factor_, max_caution) : 1;
    choose_workers();
    return change::moved;
}

handler_placement::change handler_placement::record_on_worker(handler_run run,
                                                              async::time_point now) noexcept {
    if (2 * run.total() >= long_run) {  // Or a route near the limit would keep moving.
        note_long_run(run, now);
        choose_workers();
        return change::none;
    }
    if (++cheap_runs_ < backoff_factor_ * cheap_runs_to_return ||
        now - last_long_run_ < backoff_factor_ * cheap_time_to_return) {
        return change::none;
    }
    returned_at_ = now;
    debt_ = {};
    recent_ = {};
    go_to(place::watched);
    return change::returned;
}

void handler_placement::note_long_run(handler_run run, async::time_point now) noexcept {
    recent_.computed += run.computed - recent_.computed / 8;
    recent_.blocked += run.blocked - recent_.blocked / 8;
    last_cost_ = run.total();
    last_long_run_ = now;
    cheap_runs_ = 0;
}

void handler_placement::watch_after(async::duration took) noexcept {
    runs_to_watch_ =
        std::max<std::int64_t>({runs_to_watch_, took / time_for_each_watched_run, shortest_watch});
}

void handler_placement::choose_workers() noexcept {
    go_to(recent_.mostly_blocks() ? place::waiting_workers : place::cpu_workers);
}

void handler_placement::go_to(place next) noexcept {
    if (place present = where(); present != place::fixed) {
        place_.compare_exchange_strong(present, next);
    }
}

}  // namespace sluice::detail
