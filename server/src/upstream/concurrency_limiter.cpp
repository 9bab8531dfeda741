#include "upstream/concurrency_limiter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sluice::detail {

namespace {

using window_seconds = std::chrono::duration<double>;

constexpr double ends_in_round = 16;
constexpr int rounds_of_overload = 3;
/// Calls that take this many times their usual time have waited at the upstream, or it has become slower.
constexpr double overload_latency_ratio = 3;
constexpr std::size_t smallest_window = 2;
constexpr std::size_t largest_window = std::size_t{1} << 20U;
/// What is known of the usual time and of the best rate loses this share of its force in each second.
constexpr double fading = 0.01;

}  // namespace

void concurrency_limiter::on_call(async::time_point now, bool has_to_wait) noexcept {
    if (limit_ && window_seconds{now - last_wait_}.count() > std::max(10.0, 100 * *usual_time_)) {
        limit_.reset();
        round_ = {};
    }
    if (round_.began == async::time_point{}) {
        round_.began = now;
    }
    ++round_.calls;
    round_.had_to_wait = round_.had_to_wait || has_to_wait;
    last_wait_ = has_to_wait || !limit_ ? now : last_wait_;
}

void concurrency_limiter::on_end(async::time_point sent, async::time_point now, ending how) noexcept {
    const double took = window_seconds{now - sent}.count();
    if (how == ending::answered) {
        learn_usual_time(took, now);
    }
    if (limit_ && sent < round_.began) {
        return;  // It shows the effect of an earlier limit.
    }
    ++round_.ends;
    round_.lost += how == ending::lost ? 1 : 0;
    if (how != ending::failed) {
        ++round_.timed;
        round_.time += took;
    }
    const double length = window_seconds{now - round_.began}.count();
    if (round_.ends < ends_in_round || length < (limit_ ? 0.1 : 0.5)) {
        return;
    }
    if (limit_) {
        adjust_limit();
    } else if (!look_for_overload(length)) {
        return;
    }
    round_ = {.began = now};
}

void concurrency_limiter::learn_usual_time(double seconds, async::time_point now) noexcept {
    constexpr std::uint64_t group = 32;
    constexpr std::uint64_t first_few = 4;  // An overload may begin with the first call.
    group_time_ += seconds;
    if (++answers_ <= first_few) {
        usual_time_ = group_time_ / static_cast<double>(answers_);
        usual_since_ = now;
    } else if (answers_ % group == 0) {
        const double age = window_seconds{now - std::exchange(usual_since_, now)}.count();
        // Under a limit, calls are meant to wait a little, and the usual time must not follow that.
        const double ceiling = *usual_time_ * (limit_ ? 1 : 1 + fading * age);
        usual_time_ = std::min(std::exchange(group_time_, 0) / group, ceiling);
    }
}

/// Callers that wait for their answers make no more calls than are answered, and a burst does not last.
bool concurrency_limiter::look_for_overload(double length) noexcept {
    const double answers = round_.ends - round_.lost;
    const double shortfall = round_.calls - answers;
    const bool is_behind = shortfall > 2.5 * std::sqrt(round_.calls);
    if (!is_behind && shortfall > round_.calls / 20) {
        return false;
    }
    best_rate_ = std::max(answers / length, best_rate_ / (1 + fading * length));
    rounds_behind_ = is_behind ? std::min(rounds_behind_ + 1, rounds_of_overload) : 0;
    if (rounds_behind_ == rounds_of_overload && usual_time_ && is_late()) {
        limit_ = enough();
        rounds_behind_ = 0;
        time_before_cut_.reset();
    }
    return true;
}

bool concurrency_limiter::is_late() const noexcept {
    return round_.time >
           (round_.is_answering() ? overload_latency_ratio : 1.25) * *usual_time_ * round_.timed;
}

void concurrency_limiter::adjust_limit() noexcept {
    if (round_.timed == 0) {
        return;
    }
    const double time = round_.time / round_.timed;
    const double delay = time / std::max(*usual_time_, 1e-6);
    const std::optional<double> before = std::exchange(time_before_cut_, std::nullopt);
    auto next = static_cast<double>(*limit_);
    if (is_late() && round_.is_answering() && before && time > 0.75 * *before) {
        usual_time_ = time;  // Fewer calls were no quicker, so none had waited.
        next = static_cast<double>(enough());
    } else if (is_late()) {
        time_before_cut_ = round_.is_answering() ? std::optional{time} : std::nullopt;
        next /= 2;
    } else if (delay > 2) {
        next *= 0.9;
    } else if (round_.had_to_wait) {
        next = std::ceil(next * 2 / std::max(delay, 1.0));
    }
    limit_ = std::clamp(static_cast<std::size_t>(next), smallest_window, largest_window);
}

std::size_t concurrency_limiter::enough() const noexcept {
    return std::clamp(static_cast<std::size_t>(std::ceil(2 * best_rate_ * *usual_time_)), smallest_window,
                      largest_window);
}

}  // namespace sluice::detail
