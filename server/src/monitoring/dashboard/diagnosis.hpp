#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "monitoring/dashboard/route_traffic.hpp"

namespace sluice::detail {

/// Failures that have one explanation.
class explained_failures {
public:
    explicit explained_failures(std::span<const route_failures> failures);

    /// Whether they are over 1% of some route's requests.
    [[nodiscard]] bool are_notable() const noexcept { return !shares_.empty(); }
    /// As in "85% of the requests to GET /a and 10% of those to GET /b". They must be notable.
    [[nodiscard]] std::string in_words() const;
    /// A sentence to append to a problem. Empty unless they are notable.
    [[nodiscard]] std::string as_effect() const;

private:
    std::vector<std::pair<double, std::string>> shares_;  // The notable routes, the worst first.
};

/// A snapshot on its way to its findings. Each failure is explained by one finding, the first to claim it, so
/// what no finding claims is left to be reported by itself.
class diagnosis {
public:
    using filter = std::function<bool(const route_failures&)>;

    diagnosis(snapshot& view, std::vector<route_failures> failures)
        : view_{&view}, unexplained_{std::move(failures)} {}

    [[nodiscard]] const snapshot& view() const noexcept { return *view_; }
    [[nodiscard]] const std::vector<route_failures>& unexplained() const noexcept { return unexplained_; }

    explained_failures claim(const filter& is_explained);
    explained_failures claim(failure_cause cause) {
        return claim([cause](const route_failures& each) { return each.what.cause == cause; });
    }
    void report(snapshot::finding found) { view_->findings.push_back(std::move(found)); }

    /// Those whose workers wait for an upstream that a finding names. More workers would be no cure.
    std::set<std::string> held_executors;

private:
    snapshot* view_;
    std::vector<route_failures> unexplained_;
};

/// The time beyond which a run is far from those of the histogram, in seconds.
[[nodiscard]] double far_beyond(const metric_reading& usual) noexcept;

/// With two digits at most after the point.
[[nodiscard]] std::string in_words(double number);
[[nodiscard]] std::string as_percent(double share);
[[nodiscard]] std::string as_time(double seconds);
/// As in "1 job" and "2 jobs".
[[nodiscard]] std::string count_of(double count, std::string_view noun);

}  // namespace sluice::detail
