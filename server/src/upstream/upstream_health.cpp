#include "upstream/upstream_health.hpp"

#include <algorithm>

namespace sluice::detail {

namespace {

constexpr std::chrono::seconds probe_interval{1};

}  // namespace

bool upstream_health::admits(const call_source& source, async::time_point now, bool others_hold_workers) {
    const std::scoped_lock lock{mutex_};
    const bool is_alike = (silence_.has_many_clients || source.client == silence_.first.client) &&
                          (silence_.has_many_paths || source.path == silence_.first.path);
    if (!is_circuit_open() || !is_alike) {
        return true;
    }
    // A few slow paths must not pass for all of them, so the first call that differs is tried at once.
    if (source != silence_.first && source != silence_.last &&
        !std::exchange(silence_.has_tried_another, true)) {
        return true;
    }
    if (now < silence_.next_probe || others_hold_workers) {
        return false;
    }
    silence_.next_probe = now + probe_interval;
    return true;
}

bool upstream_health::take_retry(async::duration time_left) {
    const std::scoped_lock lock{mutex_};
    if (budget_ < price_of_retry || time_left <= time_.mean()) {
        return false;
    }
    budget_ -= price_of_retry;
    return true;
}

async::duration upstream_health::overdue_after(std::uint64_t kind) {
    constexpr std::chrono::milliseconds least{250};
    const std::scoped_lock lock{mutex_};
    const cost_estimate& usual = time_by_kind_[kind % time_by_kind_.size()];
    return usual.samples() == 0 ? 2 * least
                                : std::max<async::duration>({least, 4 * usual.high(), 4 * usual.highest()});
}

void upstream_health::on_answer(async::time_point now) {
    last_answer_.store(now, std::memory_order_relaxed);
    if (timeouts_ > 0) {
        timeouts_ = 0;
    }
}

void upstream_health::on_success(std::uint64_t kind, async::duration took) {
    const std::scoped_lock lock{mutex_};
    budget_ = std::min(budget_ + 1, max_budget);
    time_.learn(took);
    time_by_kind_[kind % time_by_kind_.size()].learn(took);
}

void upstream_health::on_timeout(const call_source& source, async::time_point began, async::time_point now,
                                 bool is_conclusive) {
    const std::scoped_lock lock{mutex_};
    if (last_answer_.load(std::memory_order_relaxed) > began) {
        return;
    }
    if (timeouts_ == 0) {
        silence_ = {.first = source, .last = source};
    }
    silence_.last = source;
    silence_.has_many_clients = silence_.has_many_clients || source.client != silence_.first.client;
    silence_.has_many_paths = silence_.has_many_paths || source.path != silence_.first.path;
    silence_.next_probe = now + probe_interval;
    timeouts_ = is_conclusive ? timeouts_until_silent : std::min(timeouts_ + 1, timeouts_until_silent);
}

}  // namespace sluice::detail
