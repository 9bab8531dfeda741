#include <algorithm>
#include <limits>

#include <sluice/metrics/detail/metric_readings.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "metrics/metric_store.hpp"

namespace sluice::detail {

void metric_reading::add(const metric_reading& more, double factor) {
    value += factor * more.value;
    sum += factor * more.sum;
    bounds = bounds ? bounds : more.bounds;
    buckets.resize(std::max(buckets.size(), more.buckets.size()));
    for (std::size_t index = 0; index < more.buckets.size(); ++index) {
        buckets[index] += factor * more.buckets[index];
    }
}

double metric_reading::quantile(double share) const noexcept {
    if (!bounds || bounds->empty() || value <= 0) {
        return 0;
    }
    double rank = share * value;
    double count_left = value;
    double sum_left = sum;
    for (std::size_t index = 0;; ++index) {
        const double count = buckets[index];
        const double lower = index == 0 ? 0 : (*bounds)[index - 1];
        const double upper =
            index < bounds->size() ? (*bounds)[index] : std::numeric_limits<double>::infinity();
        if (count >= count_left || index == bounds->size()) {
            const double middle = std::clamp(sum_left / count_left, lower, upper);
            const double reach = std::min(middle - lower, upper - middle);
            return middle + reach * (2 * rank / count_left - 1);
        }
        if (count > 0 && rank <= count) {
            return lower + (upper - lower) * rank / count;
        }
        rank -= count;
        count_left -= count;
        sum_left -= count * (lower + upper) / 2;
    }
}

metric_readings::metric_readings(const metrics& registry, std::string_view prefix) {
    for (const series* each = registry.store_->newest(); each != nullptr; each = each->next) {
        if (!each->name.starts_with(prefix)) {
            continue;
        }
        metric_reading read;
        if (const auto* const values = std::get_if<histogram>(&each->instrument)) {
            read = {.sum = values->sum_, .bounds = &values->bounds_};
            for (const auto& count : values->counts_) {
                read.value +=
                    read.buckets.emplace_back(static_cast<double>(count.load(std::memory_order_relaxed)));
            }
        } else if (const auto* const count = std::get_if<counter>(&each->instrument)) {
            read.value = static_cast<double>(count->value());
        } else {
            const auto* const level = std::get_if<gauge>(&each->instrument);
            read.value = level ? level->value() : std::get<series::watcher>(each->instrument)();
        }
        series_[{each->name, each->labels}].add(read);
    }
}

metric_readings metric_readings::since(const metric_readings& earlier) const {
    metric_readings growth = *this;
    for (const auto& [key, reading] : earlier.series_) {
        growth.series_[key].add(reading, -1);
    }
    return growth;
}

std::map<std::string, metric_reading> metric_readings::by(std::string_view name, std::string_view label,
                                                          const metric_labels& where) const {
    std::map<std::string, metric_reading> sums;
    for_each(name, [&](std::string_view labels, const metric_reading& reading) {
        if (std::ranges::all_of(where, [labels](const auto& each) {
                return label_value(labels, each.first) == each.second;
            })) {
            sums[label_value(labels, label)].add(reading);
        }
    });
    return sums;
}

metric_reading metric_readings::total(std::string_view name, const metric_labels& where) const {
    return by(name, "", where)[""];
}

std::string label_value(std::string_view labels, std::string_view name) {
    while (!labels.empty()) {
        const bool is_wanted = cut(labels, '=') == name;
        std::string value;
        std::size_t at = 1;
        for (; labels[at] != '"'; ++at) {
            const bool is_escaped = labels[at] == '\\';
            at += is_escaped ? 1 : 0;
            value += is_escaped && labels[at] == 'n' ? '\n' : labels[at];
        }
        if (is_wanted) {
            return value;
        }
        labels.remove_prefix(std::min(at + 2, labels.size()));
    }
    return {};
}

}  // namespace sluice::detail
