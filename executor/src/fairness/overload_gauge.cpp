#include "fairness/overload_gauge.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sluice::detail {
namespace {

using gauge_seconds = std::chrono::duration<double>;

/// However cheap the jobs are, what lasts less than this many windows of this length is a burst.
constexpr int windows_of_overload = 3;
constexpr std::chrono::milliseconds shortest_window{500};
/// By chance alone, a queue of even jobs at 80% load grows by three times this for one job in a million.
constexpr double significant_growth = 10;
/// The share of starts that may leave a short queue empty.
constexpr double empty_share = 0.05;
constexpr double recency = 1.0 / 32;

}  // namespace

double overload_gauge::requests_in(async::duration time, const service& served_by) const noexcept {
    return gauge_seconds{time} / gauge_seconds{served_by.cost.mean() + async::duration{1}} *
           static_cast<double>(served_by.places) / (1 + later_jobs_);
}

bool overload_gauge::count_arrival(async::time_point now, std::size_t waiting,
                                   const service& served_by) noexcept {
    const async::duration quiet = now - std::exchange(last_event_, now);
    if (waiting == 0) {
        const double spare = requests_in(quiet, served_by);
        pressure_ = std::max(pressure_ - spare, 0.0);
        busy_period_.backlog -= spare;
    }
    const bool goes_on = !is_overloaded() && (waiting > 0 || busy_period_.backlog > 0);
    if (!goes_on) {
        busy_period_ = {now};
    }
    ++busy_period_.backlog;
    return goes_on;
}

void overload_gauge::on_arrival(async::time_point now, std::size_t waiting,
                                const service& served_by) noexcept {
    const double gap = gauge_seconds{now - std::exchange(last_arrival_, now)}.count();
    if (count_arrival(now, waiting, served_by)) {
        ++busy_period_.gaps;
        busy_period_.gap_sum += gap;
        busy_period_.gap_squares += gap * gap;
        judge_window(now, waiting, served_by);
    } else if (is_overloaded()) {
        pressure_ = std::min(pressure_ + 1, max_pressure_);
        slack_ = std::min(slack_ + (waiting == 0 ? 1 : 0), max_pressure_);
    }
}

void overload_gauge::on_later_arrival(async::time_point now, std::size_t waiting,
                                      const service& served_by) noexcept {
    count_arrival(now, waiting, served_by);
}

void overload_gauge::on_start(async::time_point now, std::size_t waiting) noexcept {
    last_event_ = now;
    --busy_period_.backlog;
    ++busy_period_.starts;
    later_jobs_ = later_jobs_ > 1e-9 ? later_jobs_ * (1 - recency) : 0;
    if (is_overloaded()) {
        pressure_ = std::max(pressure_ - 1, waiting > 0 ? 1.0 : 0.0);
        slack_ = std::max(slack_ - empty_share, 0.0);
    }
}

void overload_gauge::on_later_start(async::time_point now) noexcept {
    last_event_ = now;
    --busy_period_.backlog;
    later_jobs_ += recency;
}

void overload_gauge::judge_window(async::time_point now, std::size_t waiting,
                                  const service& served_by) noexcept {
    const double growth = busy_period_.backlog - busy_period_.backlog_at_window;
    if (now - busy_period_.window_began < shortest_window || busy_period_.starts < 2 * served_by.places ||
        (std::abs(growth) < significant_growth && busy_period_.starts < 100)) {
        return;
    }
    // Uneven gaps, uneven costs and requests that take turns all make a queue swing further by chance.
    const double unevenness = busy_period_.gaps * busy_period_.gap_squares /
                                  std::max(busy_period_.gap_sum * busy_period_.gap_sum, 1e-18) -
                              1 + std::max(served_by.cost.unevenness(), std::min(later_jobs_, 1.0));
    // So does a large crowd of callers that pause between their requests.
    const double telling =
        std::max(significant_growth * std::clamp(unevenness, 1.0, 30.0), static_cast<double>(waiting) / 8);
    if (growth >= telling) {
        busy_period_.window_began = now;
        busy_period_.backlog_at_window = busy_period_.backlog;
        busy_period_.starts = 0;
        if (++busy_period_.grown_windows == windows_of_overload) {
            // Chance must not end it, however many cheap jobs come and go.
            max_pressure_ = windows_of_overload * telling + static_cast<double>(served_by.places) +
                            std::min(busy_period_.backlog, requests_in(shortest_window, served_by));
            pressure_ = max_pressure_;
            slack_ = 0;
        }
    } else if (growth <= -telling || static_cast<double>(busy_period_.starts) >= 60 * telling) {
        busy_period_ = {now};
    }
}

}  // namespace sluice::detail
