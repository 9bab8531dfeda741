#pragma once

#include <sluice/middleware/traceparent.hpp>

#include "http/sampler.hpp"

namespace sluice::detail {

/// The request's span: in the trace that its `traceparent` names, or else in a new one, which is sampled at
/// random.
[[nodiscard]] trace_context start_trace(const request& req, bool accepts_incoming, sampler sampling);

[[nodiscard]] inline bool is_sampled(const trace_context& trace) noexcept {
    return trace.flags == "01" || trace.flags == "03";
}

/// The `traceparent` of a span in the trace. An empty `span_id` means the request's own.
[[nodiscard]] std::string traceparent_of(const trace_context& trace, std::string_view span_id);

}  // namespace sluice::detail
