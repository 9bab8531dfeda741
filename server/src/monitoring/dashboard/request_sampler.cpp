#include "monitoring/dashboard/request_sampler.hpp"

#include <algorithm>

#include <sluice/executor/executor.hpp>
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

std::string client_of(exchange& answered) {
    return answered.caller_of_request().label(answered.request).substr(0, max_text_bytes);
}

snapshot::notable_request describe_request(exchange& answered, response& answer, async::time_point now) {
    constexpr std::size_t max_parts = 12;
    const request_data& req = answered.request;
    const auto* const id = req.find<correlation_id>();
    const auto* const trace = req.find<trace_context>();
    snapshot::notable_request noted{
        .route = name_of_route(answered.matched()),
        .client = client_of(answered),
        .request_id = id ? id->text.substr(0, max_text_bytes) : "",
        .trace_id = trace ? trace->trace_id : "",
        .status = static_cast<int>(answer.code()),
        .ms = milliseconds_in(now - req.context.times.time_of(moment::began).value_or(now))};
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

void request_sampler::on_response(exchange& answered, response& answer, async::time_point now) noexcept {
    const bool is_refused = response_access::refusal(answer).reason != refusal_reason::none;
    try {
        if (is_refused || now - answered.arrival >= slow) {
            sample(is_refused ? refused_ : slow_, answered, answer, now);
        }
        count_work(answered, is_refused, now);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the request is left out
    }
}

/// A flood must not cost much, nor push all else out of the list at once.
void request_sampler::sample(request_list& into, exchange& answered, response& answer,
                             async::time_point now) {
    constexpr std::chrono::milliseconds interval{250};
    constexpr std::size_t max_kept = 20;
    if (now < into.next_sample.load(std::memory_order_relaxed)) {
        return;
    }
    if (const std::unique_lock lock{mutex_, std::try_to_lock}) {
        into.next_sample = now + interval;
        into.kept.emplace_front(now, describe_request(answered, answer, now));
        into.kept.resize(std::min(into.kept.size(), max_kept));
    }
}

void request_sampler::count_work(exchange& answered, bool is_refused, async::time_point now) {
    const timeline& times = answered.request.context.times;
    if (const route* const matched = answered.matched(); matched && matched->executor) {
        const async::duration ran =
            times.time_of(moment::finished).value_or(now) - times.time_of(moment::started).value_or(now);
        const auto sharers =
            static_cast<int>(std::max<std::size_t>(answered.endpoint.heavy_run().batch_size, 1));
        charge(matched->executor->name(), answered, ran / sharers, is_refused);
        return;
    }
    for (const activity* const each : times.activities(activity::kind::step)) {
        charge(each->name, answered, each->end - each->start - each->waited, false);
    }
}

void request_sampler::charge(const std::string& executor, exchange& answered, async::duration work,
                             bool is_refused) {
    constexpr std::size_t max_clients = 16;
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (!lock) {
        return;
    }
    executor_usage& usage = usage_[executor];
    const std::uint64_t id = answered.client_id();
    auto client = std::ranges::find(usage.clients, id, &client_usage::id);
    if (client == usage.clients.end()) {
        client = usage.clients.size() < max_clients
                     ? usage.clients.emplace(client)
                     : std::ranges::min_element(usage.clients, {}, &client_usage::seconds);
        *client = {id, client_of(answered)};
    }
    const double seconds = std::chrono::duration<double>{work}.count();
    usage.seconds += seconds;
    client->seconds += seconds;
    client->requests += 1;
    client->refusals += is_refused ? 1 : 0;
}

void request_sampler::fade(double factor) {
    const std::scoped_lock lock{mutex_};
    for (auto& [name, usage] : usage_) {
        usage.seconds *= factor;
        std::erase_if(usage.clients, [factor](client_usage& each) {
            each.seconds *= factor;
            each.refusals *= factor;
            each.requests *= factor;
            return each.requests < 0.1;
        });
    }
}

void request_sampler::fill(snapshot& view, async::time_point now) const {
    const std::scoped_lock lock{mutex_};
    for (const auto& [from, into] :
         {std::pair{&slow_, &view.slow_requests}, {&refused_, &view.refused_requests}}) {
        for (const auto& [when, noted] : from->kept) {
            into->emplace_back(noted).seconds_ago = std::chrono::duration<double>{now - when}.count();
        }
    }
    for (snapshot::executor_view& each : view.executors) {
        const auto usage = usage_.find(each.name);
        if (usage == usage_.end()) {
            continue;
        }
        for (const client_usage& client : usage->second.clients) {
            each.clients.push_back({client.name,
                                    client.seconds > 0 ? client.seconds / usage->second.seconds : 0,
                                    client.refusals / client.requests});
        }
        std::ranges::sort(each.clients, std::greater{}, &snapshot::client_share::share);
    }
}

}  // namespace sluice::detail
