#include "monitoring/dashboard/route_traffic.hpp"

#include <algorithm>
#include <map>

namespace sluice::detail {

namespace {

struct route_totals {
    double requests = 0;
    metric_reading answers{};
    metric_reading hang_ups{};
    double failures = 0;
    double refusals = 0;

    /// As of users who abort as they type, or leave a long poll: they go before an answer is due, soon or
    /// seldom, while others get theirs.
    [[nodiscard]] bool leave_early() const noexcept {
        return hang_ups.mean() < answers.mean() &&
               (hang_ups.mean() < 1 ? answers.value >= 0.05 * hang_ups.value
                                    : hang_ups.value <= 0.1 * requests);
    }
};

/// A program gives up after the same time each time, and a person does not.
bool leave_at_a_timeout(const std::string& pattern, std::span<const snapshot::notable_request> failed,
                        double window_s) {
    std::vector<double> waits;
    for (const snapshot::notable_request& each : failed) {
        if (static_cast<status>(each.status) == client_closed_request && each.seconds_ago <= window_s &&
            is_route_with_pattern(each.route, pattern)) {
            waits.push_back(each.ms);
        }
    }
    std::ranges::sort(waits);
    const std::size_t quarter = waits.size() / 4;
    return waits.size() >= 6 && waits[waits.size() - 1 - quarter] <= 1.05 * waits[quarter] + 2;
}

bool is_endless(const router& served, const std::string& pattern) {
    return std::ranges::any_of(served.all(), [&](const route& each) {
        return each.options.endless == true && each.pattern.text() == pattern;
    });
}

std::string route_in(std::string_view labels) {
    const std::string pattern = label_value(labels, "route");
    return pattern.empty() ? "" : label_value(labels, "method") + ' ' + pattern;
}

bool is_watched(std::string_view labels, const metric_reading& growth) {
    return growth.value > 0 && !label_value(labels, "route").starts_with(dashboard_path);
}

template <class Enum>
Enum enum_named(std::span<const std::string_view> names, std::string_view name) {
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

failure failure_in(std::string_view labels) {
    return {enum_named<failure_kind>(failure_kind_names, label_value(labels, "kind")),
            enum_named<failure_cause>(failure_cause_names, label_value(labels, "cause")),
            label_value(labels, "source")};
}

}  // namespace

route_traffic::route_traffic(const sample_span& recent, const router& served,
                             std::span<const snapshot::notable_request> failed) {
    constexpr std::size_t max_routes = 100;
    std::map<std::string, route_totals> by_route;
    double all_requests = 0;
    recent.growth().for_each(
        "sluice_request_duration_seconds", [&](std::string_view labels, const metric_reading& times) {
            if (!is_watched(labels, times)) {
                return;
            }
            route_totals& totals = by_route[route_in(labels)];
            totals.requests += times.value;
            all_requests += times.value;
            if (const auto code = static_cast<status>(std::stoi(label_value(labels, "status")));
                code == client_closed_request) {
                totals.hang_ups.add(times);
            } else if (!is_failure(code)) {
                totals.answers.add(times);
            }
        });
    recent.growth().for_each(
        "sluice_failures_total", [&](std::string_view labels, const metric_reading& count) {
            if (!is_watched(labels, count)) {
                return;
            }
            route_failures found{route_in(labels), label_value(labels, "route"), failure_in(labels)};
            route_totals& totals = by_route[found.route];
            const auto is_change_of_mind = [&] {
                if (found.what.cause == failure_cause::upload) {
                    return count.value <= 0.1 * totals.requests;
                }
                return is_endless(served, found.pattern) ||
                       (totals.leave_early() && !leave_at_a_timeout(found.pattern, failed, recent.seconds()));
            };
            if (found.what.kind == failure_kind::hung_up && is_change_of_mind()) {
                return;
            }
            totals.failures += count.value;
            totals.refusals += found.what.kind == failure_kind::refused ? count.value : 0;
            // A stream can break long after its request was counted.
            found.share =
                count.value / std::max(found.route.empty() ? all_requests : totals.requests, count.value);
            failures.push_back(std::move(found));
        });
    for (const auto& [name, totals] : by_route) {
        routes.push_back({.name = name.empty() ? name_of_route(nullptr) : name,
                          .rate = std::max(totals.requests, totals.failures) / recent.seconds(),
                          .errors = totals.failures / recent.seconds(),
                          .p50_ms = 1000 * totals.answers.quantile(0.5),
                          .p99_ms = 1000 * totals.answers.quantile(0.99),
                          .refused = totals.refusals / recent.seconds(),
                          .hang_ups = totals.hang_ups.value / recent.seconds()});
    }
    std::ranges::sort(routes, std::greater{}, &snapshot::traffic::rate);
    routes.resize(std::min(routes.size(), max_routes));
}

}  // namespace sluice::detail
