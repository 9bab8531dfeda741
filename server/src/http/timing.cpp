#include <algorithm>

#include <sluice/server/timing.hpp>

#include "http/phases.hpp"
#include "http/request_data.hpp"

namespace sluice {

std::vector<timing> timings(const request& req) {
    const detail::request_context& context = detail::request_data::of(req).context;
    const async::time_point now = context.origin->now();
    const async::time_point began = context.times.time_of(detail::moment::began).value_or(now);
    std::vector<timing> parts;
    for_each_phase(context.times, now, [&](const detail::phase& each) {
        parts.push_back({each.name, {}, each.start - began, each.end - each.start});
    });
    for_each_activity(context, now, [&](const detail::activity& each) {
        const std::chrono::nanoseconds start = each.start - began;
        parts.insert(std::ranges::upper_bound(parts, start, {}, &timing::start),
                     {name_of_kind(each.type), each.name, start, each.end - each.start});
    });
    return parts;
}

trace_span::trace_span(const request& req, std::string name)
    : request_{&req},
      exceptions_{std::uncaught_exceptions()},
      activity_{std::make_unique<detail::activity>()} {
    activity_->name = std::move(name);
    activity_->start = detail::request_data::of(req).context.origin->now();
}

trace_span::~trace_span() {
    const detail::request_context& context = detail::request_data::of(*request_).context;
    activity_->end = context.origin->now();
    activity_->has_failed = std::uncaught_exceptions() > exceptions_;
    context.times.add(std::move(*activity_));
}

void trace_span::add(std::string_view name, detail::attribute_value value) {
    std::erase_if(activity_->attributes, [name](const auto& each) { return each.first == name; });
    activity_->attributes.emplace_back(name, std::move(value));
}

}  // namespace sluice
