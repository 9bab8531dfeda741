#include "dispatch/request_meter.hpp"

namespace sluice::detail {

namespace {

metric_labels::value_type route_label(const route* matched) {
    return {"route", std::string{matched ? matched->pattern.text() : ""}};
}

}  // namespace

local_histogram request_meter::add(std::vector<series>& known, const route* matched, std::string_view method,
                                   status code) {
    if (!matched) {
        method = {};
    }
    const local_histogram times(*metrics_, "sluice_request_duration_seconds",
                                "From a request's last byte until its answer began.",
                                {{"method", std::string{method}},
                                 route_label(matched),
                                 {"status", std::to_string(static_cast<int>(code))}});
    known.push_back({method.data(), code, times});
    return times;
}

local_histogram request_meter::add_waits(const route& matched) {
    return {*metrics_,
            "sluice_route_queue_wait_seconds",
            "How long a route's heavy handlers and steps waited for a worker.",
            {route_label(&matched)}};
}

local_histogram request_meter::add_runs(const route& matched) {
    return {
        *metrics_, "sluice_route_run_seconds", "How long a route's handler ran.", {route_label(&matched)}};
}

void request_meter::record_refusal(const route* matched, refusal_reason reason) {
    counter*& refusals = refusals_[{matched, reason}];
    if (!refusals) {
        refusals =
            &metrics_->counter("sluice_refusals_total", "Requests that got 503 because of overload.",
                               {route_label(matched), {"reason", std::string{name_of_refusal(reason)}}});
    }
    refusals->add();
}

void request_meter::record_failure(const route* matched, std::string_view method, failure what) {
    auto& [key, failures] = *failures_.try_emplace({matched, matched ? method : "", std::move(what)}).first;
    if (!failures) {
        const auto& [kind, cause, source] = std::get<failure>(key);
        failures =
            &metrics_->counter("sluice_failures_total", "Requests that have failed, and where.",
                               {{"method", std::string{std::get<std::string_view>(key)}},
                                route_label(matched),
                                {"kind", std::string{failure_kind_names[static_cast<std::size_t>(kind)]}},
                                {"cause", std::string{failure_cause_names[static_cast<std::size_t>(cause)]}},
                                {"source", source}});
    }
    failures->add();
}

void request_meter::record_stream(const route* matched, stream_outcome outcome, async::duration took) {
    histogram*& times = streams_[{matched, outcome}];
    if (!times) {
        times = &metrics_->histogram(
            "sluice_stream_duration_seconds", "From a request's last byte until its streamed response ended.",
            {route_label(matched), {"outcome", std::string{name_of_outcome(outcome)}}},
            {0.001, 0.01, 0.1, 0.5, 1, 5, 10, 30, 60, 300, 1800});
    }
    times->observe(std::chrono::duration<double>{took}.count());
}

}  // namespace sluice::detail
