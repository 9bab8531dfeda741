#include <algorithm>

#include <sluice/metrics/detail/metric_changes.hpp>

#include "metrics/metric_store.hpp"

namespace sluice::detail {

namespace {

enum class change : std::uint8_t { none, counted, moved, set, observed };

packer& begin_change(packer& out, change kind, const series& changed) {
    return out.number(static_cast<std::size_t>(kind))
        .text(changed.name)
        .text(changed.help)
        .text(changed.labels);
}

}  // namespace

metric_changes::metric_changes(const metrics& registry, filter is_followed)
    : registry_{&registry}, is_followed_{is_followed} {
    packer so_far;
    take(so_far);
}

void metric_changes::take(packer& out) {
    const std::scoped_lock lock{mutex_};
    const series* const known = std::exchange(newest_, registry_->store_->newest());
    for (const series* each = newest_; each != known; each = each->next) {
        if (is_followed_(each->name)) {
            followed_.push_back({const_cast<series*>(each)});
        }
    }
    for (followed& each : followed_) {
        take_one(each, out);
    }
    out.number(static_cast<std::size_t>(change::none));
}

void metric_changes::take_one(followed& known, packer& out) {
    series& source = *known.source;
    if (const auto* const count = std::get_if<counter>(&source.instrument)) {
        known.counts.resize(1);
        if (const std::uint64_t now = count->value(); now != known.counts.front()) {
            begin_change(out, change::counted, source).wide(now - std::exchange(known.counts.front(), now));
        }
    } else if (auto* const level = std::get_if<gauge>(&source.instrument)) {
        const bool was_set = level->was_set_ && level->was_set_.exchange(false);
        const double before = std::exchange(known.value, level->value());
        if (was_set || known.value != before) {
            begin_change(out, was_set ? change::set : change::moved, source)
                .wide(was_set ? known.value : known.value - before);
        }
    } else if (const auto* const buckets = std::get_if<histogram>(&source.instrument)) {
        known.counts.resize(buckets->counts_.size());
        if (std::ranges::equal(known.counts, buckets->counts_, {}, {},
                               [](const auto& each) { return each.load(); })) {
            return;
        }
        begin_change(out, change::observed, source).number(buckets->bounds_.size());
        for (const double bound : buckets->bounds_) {
            out.wide(bound);
        }
        for (std::size_t index = 0; index < known.counts.size(); ++index) {
            const std::uint64_t now = buckets->counts_[index];
            out.wide(now - std::exchange(known.counts[index], now));
        }
        const double before = std::exchange(known.value, buckets->sum_.load());
        out.wide(known.value - before);
    }
}

void metric_changes::apply(unpacker& in, metrics& registry) {
    for (auto kind = static_cast<change>(in.number()); kind != change::none;
         kind = static_cast<change>(in.number())) {
        const std::string_view name = in.text();
        const std::string_view help = in.text();
        const std::string_view labels = in.text();
        const auto find = [&]<class Instrument>(std::in_place_type_t<Instrument> type,
                                                auto&&... arguments) -> Instrument& {
            auto wanted = std::make_unique<series>(name, help, std::string{labels}, type, arguments...);
            return std::get<Instrument>(registry.store_->find_or_add(std::move(wanted)).instrument);
        };
        if (kind == change::counted) {
            find(std::in_place_type<counter>).add(in.wide());
        } else if (kind == change::moved) {
            find(std::in_place_type<gauge>).add(in.wide<double>());
        } else if (kind == change::set) {
            find(std::in_place_type<gauge>).set(in.wide<double>());
        } else {
            std::vector<double> bounds(in.count());
            std::ranges::generate(bounds, [&in] { return in.wide<double>(); });
            histogram& buckets = find(std::in_place_type<histogram>, bounds);
            for (const double bound : bounds) {
                buckets.count_for(bound) += in.wide();
            }
            buckets.counts_.back() += in.wide();
            buckets.sum_ += in.wide<double>();
        }
    }
}

}  // namespace sluice::detail
