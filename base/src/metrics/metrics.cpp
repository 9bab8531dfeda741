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
    static const std::vector<double> bounds{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                            0.025,  0.05,    0.1,    0.25,  0.5,    1,     2.5,
                                            5,      10,      30,     100,   300};
    return bounds;
}

namespace detail {

local_histogram::local_histogram(metrics& registry, std::string_view name, std::string_view help,
                                 const metric_labels& labels)
    : part_{&std::get<histogram>(
          registry.store_->add(make_series<histogram>(name, help, labels, metrics::time_bounds()))
              .instrument)} {}

metric_store::~metric_store() {
    async::detail::for_each_node(all_.take(), [](const series& each) { delete &each; });
}

metric_store::index_node::~index_node() {
    for (const std::atomic<index_node*>& child : children) {
        delete child.load();
    }
}

series& metric_store::add(std::unique_ptr<series> added) noexcept {
    all_.push(*added);
    return *added.release();
}

metric_store::index_node& metric_store::find_in_index(const std::string& key, series* found,
                                                      std::size_t type) {
    index_node* node = &root_;
    for (std::size_t hash = std::hash<std::string>{}(key); node->key != key; hash >>= 2U) {
        std::atomic<index_node*>& child = node->children[hash % node->children.size()];
        node = child;
        if (!node) {
            auto added = std::make_unique<index_node>(key, found, type);
            if (child.compare_exchange_strong(node, added.get())) {
                return *added.release();
            }
        }
    }
    return *node;
}

series& metric_store::find_or_add(std::unique_ptr<series> wanted) {
    const std::size_t type = wanted->instrument.index();
    if (find_in_index(wanted->name, nullptr, type).type != type) {
        throw std::invalid_argument{fmt::format("'{}' is already another type of metric", wanted->name)};
    }
    series& first = *find_in_index(wanted->name + '{' + wanted->labels, wanted.get(), type).found;
    return &first == wanted.get() ? add(std::move(wanted)) : first;
}

}  // namespace detail
}  // namespace sluice
