#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/metrics/metrics.hpp>

namespace sluice::detail {

/// A series at one moment, or its growth between two.
struct metric_reading {
    /// For a histogram, its count.
    double value = 0;
    double sum = 0;
    std::vector<double> buckets{};
    const std::vector<double>* bounds = nullptr;

    void add(const metric_reading& more, double factor = 1);
    [[nodiscard]] double mean() const noexcept { return value > 0 ? sum / value : 0; }
    /// Interpolated within its bucket. In the highest that is used, the sum says where the values lie, so the
    /// result has no upper bound.
    [[nodiscard]] double quantile(double share) const noexcept;
};

/// Some of a registry's series, as numbers. It must not outlive the registry.
class metric_readings {
public:
    metric_readings() = default;
    /// Reads those whose names begin with `prefix`. It takes no lock.
    metric_readings(const metrics& registry, std::string_view prefix);

    [[nodiscard]] metric_readings since(const metric_readings& earlier) const;

    /// The series of that name, summed by the value of one label. With `where`, only those that have that
    /// label.
    [[nodiscard]] std::map<std::string, metric_reading> by(std::string_view name, std::string_view label,
                                                           const metric_labels& where = {}) const;
    [[nodiscard]] metric_reading total(std::string_view name, const metric_labels& where = {}) const;
    /// Calls `visit(labels, reading)` for each series of that name.
    template <class Visit>
    void for_each(std::string_view name, Visit visit) const {
        for (auto each = series_.lower_bound({name, {}}); each != series_.end() && each->first.first == name;
             ++each) {
            visit(each->first.second, each->second);
        }
    }

private:
    std::map<std::pair<std::string_view, std::string_view>, metric_reading> series_;  // By name and labels.
};

/// From labels in the Prometheus text format. Empty if there is none of that name.
[[nodiscard]] std::string label_value(std::string_view labels, std::string_view name);

}  // namespace sluice::detail
