#include "dispatch/processes/process_roster.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <sluice/executor/detail/step_refused.hpp>

namespace sluice::detail {

process_roster::process_roster(std::string executor, std::size_t workers, process_totals& totals,
                               async::unique_function<void()> on_change)
    : executor_{std::move(executor)}, totals_{&totals}, on_change_{std::move(on_change)}, workers_{workers} {}

process_roster::~process_roster() {
    failure_.clear();
    announce();
}

std::string process_roster::await_workers() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] {
        return count(stage::ready) + count(stage::being_replaced) >= workers_ || !failure_.empty() ||
               is_closed_;
    });
    return failure_;
}

bool process_roster::add_thread() {
    const std::scoped_lock lock{mutex_};
    if (++threads_ <= workers_) {
        return false;
    }
    workers_ = threads_;
    on_change_();
    return true;
}

void process_roster::renew() {
    // Its job may be the one that has asked for this.
    constexpr std::chrono::seconds longest_wait_for_end{2};
    std::unique_lock lock{mutex_};
    for (const pointer& old : std::vector{processes_}) {
        changed_.wait(lock, [&] { return old->now != stage::starting || is_closed_; });
        if (old->now != stage::ready) {
            continue;
        }
        old->now = stage::being_replaced;
        old->is_outdated = true;
        on_change_();
        changed_.wait(lock, [this] {
            return count(stage::ready) >= workers_ + extras_ || !failure_.empty() || is_closed_;
        });
        if (!failure_.empty()) {
            const std::string why = failure_;
            if (old->now == stage::being_replaced) {
                old->now = stage::ready;
                old->is_outdated = false;
                failure_.clear();
                announce();
                on_change_();
            }
            throw std::runtime_error{why};
        }
        changed_.wait_for(lock, longest_wait_for_end,
                          [&] { return std::ranges::count(processes_, old) == 0; });
    }
}

process_roster::pointer process_roster::reserve() {
    std::unique_lock lock{mutex_};
    pointer found;
    changed_.wait(lock, [&] {
        found = try_hold(false);
        return found || is_empty() || is_closed_ ||
               std::ranges::any_of(processes_, [](const pointer& each) { return each->streams > 0; });
    });
    return found;
}

process_roster::pointer process_roster::hold_for_job(std::size_t max_extras,
                                                     const std::function<bool()>& is_wanted) {
    for (std::unique_lock lock{mutex_};; changed_.wait_for(lock, std::chrono::milliseconds{20})) {
        const bool lacks_stand_in = parked() > extras_;
        if (pointer found = try_hold(!failure_.empty() || lingering_excess() > 0 ||
                                     (lacks_stand_in && extras_ >= max_extras))) {
            return found;
        }
        if (!is_wanted()) {
            throw cancelled{};
        }
        if (is_empty()) {
            throw step_refused{{job_outcome::unavailable,
                                fmt::format("the workers of the executor '{}' cannot start", executor_),
                                std::chrono::seconds{1}}};
        }
        if (lacks_stand_in && extras_ < max_extras) {
            ++extras_;
            on_change_();
        }
    }
}

void process_roster::hold(pooled_process& wanted) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&wanted] { return !wanted.is_held; });
    wanted.is_held = true;
}

/// The first that is free keeps its caches warm, and lets the extras stay idle.
process_roster::pointer process_roster::try_hold(bool may_be_parked) noexcept {
    const auto rank = [](const pooled_process& each) { return std::pair{each.streams.load(), each.now}; };
    const pointer* best = nullptr;
    for (const pointer& each : processes_) {
        const bool serves = (each->now == stage::ready || each->now == stage::being_replaced) &&
                            (may_be_parked || each->streams == 0);
        if (serves && !each->is_held && (!best || rank(*each) < rank(**best))) {
            best = &each;
        }
    }
    if (!best) {
        return nullptr;
    }
    (*best)->is_held = true;
    return *best;
}

void process_roster::give_back(pooled_process& held, stage next) {
    const std::scoped_lock lock{mutex_};
    held.is_held = false;
    held.now = std::max(held.now, next);
    if (held.now != stage::ready || count(stage::ready) > workers_ + extras_) {
        on_change_();
    }
    announce();
}

void process_roster::open_stream(pooled_process& held) {
    const std::scoped_lock lock{mutex_};
    ++held.streams;
}

void process_roster::close_stream(pooled_process& parked) {
    const std::scoped_lock lock{mutex_};
    --parked.streams;
    announce();
}

process_roster::verdict process_roster::review() {
    const std::scoped_lock lock{mutex_};
    const std::size_t wanted = is_closed_ ? 0 : workers_ + extras_;
    verdict result{.has_extras = extras_ > 0};
    for (const pointer& each : processes_ | std::views::reverse) {
        // Too many of those would take all memory, so the newest loses its streams.
        const bool is_idle = !each->is_held &&
                             (each->streams == 0 || (each->now == stage::draining && lingering_excess() > 0));
        const std::size_t serving =
            count(stage::ready) + (each->now == stage::being_replaced ? count(stage::being_replaced) : 0);
        const bool is_surplus =
            each->now == stage::draining || (each->now != stage::starting && serving > wanted);
        if (each->now != stage::leaving && (is_closed_ || (is_idle && is_surplus))) {
            each->cause = each->now == stage::ready || each->is_outdated || is_closed_
                              ? exit_cause::not_needed
                              : exit_cause::memory;
            each->now = stage::leaving;
            result.dismissed.push_back(each);
        }
    }
    result.starting = count(stage::starting);
    result.missing =
        wanted - std::min(wanted, count(stage::ready) + result.starting +
                                      std::min(lingering_excess(), count(stage::being_replaced)));
    if (result.missing + result.starting == 0) {
        failure_.clear();
        announce();
    }
    return result;
}

void process_roster::add(pointer started) {
    const std::scoped_lock lock{mutex_};
    processes_.push_back(std::move(started));
}

void process_roster::on_ready(pooled_process& process) {
    const std::scoped_lock lock{mutex_};
    process.now = std::max(process.now, stage::ready);
    announce();
}

void process_roster::on_failed_start(std::string why) {
    const std::scoped_lock lock{mutex_};
    failure_ = std::move(why);
    announce();
}

bool process_roster::remove(pooled_process& ended) {
    const std::scoped_lock lock{mutex_};
    const bool was_idle = std::exchange(ended.now, stage::leaving) != stage::leaving && !ended.is_held;
    std::erase(processes_, ended.shared_from_this());
    announce();
    return was_idle;
}

bool process_roster::retire_if_unused(pooled_process& process, std::size_t closed_streams) {
    const std::scoped_lock lock{mutex_};
    const bool is_unused = !process.is_held && process.streams <= closed_streams;
    process.now = is_unused ? stage::leaving : process.now;
    return is_unused;
}

void process_roster::drop_unused_extras() {
    const std::scoped_lock lock{mutex_};
    extras_ = std::min(extras_, parked());
}

void process_roster::close() {
    const std::scoped_lock lock{mutex_};
    is_closed_ = true;
    announce();
}

std::size_t process_roster::count(stage counted) const noexcept {
    return static_cast<std::size_t>(std::ranges::count(processes_, counted, &pooled_process::now));
}

std::size_t process_roster::parked() const noexcept {
    return static_cast<std::size_t>(std::ranges::count_if(
        processes_, [](const pointer& each) { return each->now == stage::ready && each->streams > 0; }));
}

std::size_t process_roster::lingering_excess() const noexcept {
    const auto lingering =
        static_cast<std::size_t>(std::ranges::count_if(processes_, [](const pointer& each) {
            return (each->now == stage::being_replaced || each->now == stage::draining) && each->streams > 0;
        }));
    return lingering - std::min(lingering, std::max<std::size_t>(workers_, 4));
}

bool process_roster::is_empty() const noexcept {
    return !failure_.empty() && count(stage::ready) + count(stage::being_replaced) == 0;
}

void process_roster::announce() noexcept {
    const auto follow = [](std::atomic<int>& total, bool& counted, bool holds) {
        if (std::exchange(counted, holds) != holds) {
            total += holds ? 1 : -1;
        }
    };
    follow(totals_->short_executors, was_short_, !failure_.empty());
    follow(totals_->empty_executors, was_empty_, is_empty());
    changed_.notify_all();
}

}  // namespace sluice::detail
