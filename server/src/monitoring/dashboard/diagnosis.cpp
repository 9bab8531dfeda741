#include "monitoring/dashboard/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

namespace sluice::detail {

explained_failures::explained_failures(std::span<const route_failures> failures) {
    std::map<std::string, double> by_route;
    for (const route_failures& each : failures) {
        by_route[each.route] += each.share;
    }
    for (const auto& [route, share] : by_route) {
        if (share > 0.01) {
            shares_.emplace_back(share, route);
        }
    }
    std::ranges::sort(shares_, std::greater{});
}

std::string explained_failures::in_words() const {
    constexpr std::size_t max_named = 3;
    std::vector<std::string> parts;
    for (const auto& [share, route] : std::span{shares_}.first(std::min(shares_.size(), max_named))) {
        parts.push_back(route.empty() ? as_percent(share) + " of all requests"
                                      : fmt::format("{} of {} to {}", as_percent(share),
                                                    parts.empty() ? "the requests" : "those", route));
    }
    if (shares_.size() > max_named) {
        parts.push_back("requests to " +
                        count_of(static_cast<double>(shares_.size() - max_named), "other route"));
    }
    return parts.size() == 1
               ? parts.front()
               : fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

std::string explained_failures::as_effect() const {
    return are_notable() ? fmt::format(" In the last minute, that has failed {}.", in_words()) : "";
}

explained_failures diagnosis::claim(const filter& is_explained) {
    const auto claimed = std::ranges::partition(unexplained_, std::not_fn(is_explained));
    explained_failures summary{claimed};
    unexplained_.erase(claimed.begin(), claimed.end());
    return summary;
}

double far_beyond(const metric_reading& usual) noexcept {
    return std::max(10 * usual.quantile(0.5), 2 * usual.quantile(0.99));
}

std::string in_words(double number) {
    return number >= 9.5 ? fmt::format("{:.0f}", number)
                         : fmt::format("{:.2g}", std::round(100 * number) / 100);
}

std::string as_percent(double share) {
    return in_words(100 * std::min(share, 1.0)) + '%';
}

std::string as_time(double seconds) {
    if (seconds >= 120) {
        return in_words(seconds / 60) + " min";
    }
    return seconds >= 1 ? in_words(seconds) + " s" : in_words(1000 * seconds) + " ms";
}

std::string count_of(double count, std::string_view noun) {
    return fmt::format("{:.0f} {}{}", count, noun, std::lround(count) == 1 ? "" : "s");
}

}  // namespace sluice::detail
