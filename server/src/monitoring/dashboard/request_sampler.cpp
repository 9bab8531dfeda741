#include "monitoring/dashboard/request_sampler.hpp"

#include <algorithm>

#include <sluice/middleware/request_id.hpp>
#include <sluice/middleware/traceparent.hpp>
#include <sluice/server/timing.hpp>

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

constexpr std::size_t max_text_bytes = 200;

double milliseconds_in(std::chrono::nanoseconds time) noexcept {
    return std::chrono::duration<double, std::milli>{time}.count();
}

snapshot::notable_request describe_request(exchange& answered, response& answer, async::time_point now) {
    constexpr std::size_t max_parts = 12;
    const request_data& req = answered.request;
    const auto* const id = req.find<correlation_id>();
    const auto* const trace = req.find<trace_context>();
    snapshot::notable_request noted{.route = name_of_route(answered.matched()),
                                    .client = short_label_of_client(answered),
                                    .request_id = id ? id->text.substr(0, max_text_bytes) : "",
                                    .trace_id = trace ? trace->trace_id : "",
                                    .status = static_cast<int>(answer.code()),
                                    .ms = milliseconds_in(answered.age_at(now))};
    for (const timing& each : timings(req)) {
        if (each.kind != "send" && noted.parts.size() < max_parts) {
            const std::string name = each.name.empty() ? "" : ' ' + each.name.substr(0, max_text_bytes);
            noted.parts.push_back({std::string{each.kind} + name, milliseconds_in(each.duration)});
        }
    }
    if (const refusal_reason reason = response_access::refusal(answer).reason;
        reason != refusal_reason::none) {
        noted.refusal = explain_refusal(reason);
    }
    return noted;
}

}  // namespace

std::string short_label_of_client(exchange& asked) {
    return label_of_client(asked.client_id(), asked.request).substr(0, max_text_bytes);
}

void request_sampler::offer(exchange& answered, response& answer, async::time_point now) {
    constexpr std::chrono::milliseconds interval{250};
    constexpr std::size_t max_kept = 20;
    const route* const matched = answered.matched();
    std::atomic<async::time_point>& next =
        next_sample_[(matched ? matched->number : 0) % next_sample_.size()];
    if (now < next.load(std::memory_order_relaxed)) {
        return;
    }
    if (const std::unique_lock lock{mutex_, std::try_to_lock}) {
        next = now + interval;
        kept_.push_front({now, matched, describe_request(answered, answer, now)});
        if (kept_.size() > max_kept) {
            drop_one(now);
        }
    }
}

/// One that is out of date, or else the oldest of the route that has most.
void request_sampler::drop_one(async::time_point now) {
    constexpr std::chrono::minutes out_of_date{5};
    const auto crowd_of = [this](const sample& each) {
        return std::ranges::count(kept_, each.matched, &sample::matched);
    };
    const auto dropped = now - kept_.back().taken > out_of_date
                             ? kept_.rbegin()
                             : std::ranges::max_element(kept_.rbegin(), kept_.rend(), {}, crowd_of);
    kept_.erase(std::prev(dropped.base()));
}

std::vector<snapshot::notable_request> request_sampler::latest(async::time_point now) const {
    std::vector<snapshot::notable_request> all;
    for (const std::scoped_lock lock{mutex_}; const sample& each : kept_) {
        all.emplace_back(each.noted).seconds_ago = std::chrono::duration<double>{now - each.taken}.count();
    }
    return all;
}

}  // namespace sluice::detail
