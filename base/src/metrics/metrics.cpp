#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <fmt/format.h>

#include <sluice/metrics/detail/local_histogram.hpp>
#include <sluice/metrics/detail/metrics_writer.hpp>

#include "metrics/metric_store.hpp"

namespace sluice {

namespace {

template <class Instrument, class... Arguments>
std::unique_ptr<detail::series> make_series(std::string_view name, std::string_view help,
                                            const metric_labels& labels, Arguments&&... arguments) {
    detail::check_metric_name(name);
    return std::make_unique<detail::series>(name, help, detail::label_text(labels),
                                            std::in_place_type<Instrument>,
                                            std::forward<Arguments>(arguments)...);
}

}  // namespace

histogram::histogram(std::vector<double> bounds) : bounds_{std::move(bounds)}, counts_(bounds_.size() + 1) {
    if (!std::ranges::all_of(bounds_, [](double bound) { return std::isfinite(bound); }) ||
        std::ranges::adjacent_find(bounds_, std::greater_equal{}) != bounds_.end()) {
        throw std::invalid_argument{"the bounds of a histogram must be finite and ascending"};
    }
}

metrics::metrics() : store_{std::make_unique<detail::metric_store>()} {}

metrics::~metrics() = default;

counter& metrics::counter(std::string_view name, std::string_view help, const metric_labels& labels) {
    return std::get<sluice::counter>(
        store_->find_or_add(make_series<sluice::counter>(name, help, labels)).instrument);
}

gauge& metrics::gauge(std::string_view name, std::string_view help, const metric_labels& labels) {
    return std::get<sluice::gauge>(
        store_->find_or_add(make_series<sluice::gauge>(name, help, labels)).instrument);
}

histogram& metrics::histogram(std::string_view name, std::string_view help, const metric_labels& labels,
                              const std::vector<double>& bounds) {
    return std::get<sluice::histogram>(
        store_->find_or_add(make_series<sluice::histogram>(name, help, labels, bounds)).instrument);
}

void metrics::watch(std::string_view name, std::string_view help, const metric_labels& labels,
                    async::unique_function<double()> level) {
    store_->find_or_add(make_series<detail::series::watcher>(name, help, labels, std::move(level)));
}

std::string metrics::to_text() const {
    detail::metrics_writer writer{*this};
    while (writer.write_more()) {
    }
    return std::move(writer.text);
}

const std::vector<double>& metrics::time_bounds() {
    static const std::vector<double> bounds{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                            0.05,   0.1,     0.25,   0.5,   1,      2.5,   5,    10};
    return bounds;
}

namespace detail {

local_histogram::local_histogram(metrics& registry, std::string_view name, std::string_view help,
                                 const metric_labels& labels)
    : part_{&std::get<histogram>(
          registry.store_->add(make_series<histogram>(name, help, labels, metrics::time_bounds()))
              .instrument)} {}

metric_store::~metric_store() {
    for (series* next = newest_; next != nullptr;) {
        delete std::exchange(next, next->older);
    }
}

series& metric_store::add(std::unique_ptr<series> added) noexcept {
    added->older = newest_;
    while (!newest_.compare_exchange_weak(added->older, added.get())) {
    }
    return *added.release();
}

series& metric_store::find_or_add(std::unique_ptr<series> wanted) {
    const std::scoped_lock lock{mutex_};
    auto& family = found_[wanted->name];
    if (!family.empty() && family.begin()->second->instrument.index() != wanted->instrument.index()) {
        throw std::invalid_argument{fmt::format("'{}' is already another type of metric", wanted->name)};
    }
    series*& found = family[wanted->labels];
    if (found == nullptr) {
        found = &add(std::move(wanted));
    }
    return *found;
}

}  // namespace detail
}  // namespace sluice
