#pragma once

#include <fmt/format.h>

#include <sluice/middleware/traceparent.hpp>

#include "http/sampler.hpp"

namespace sluice::detail {

/// The request's span: in the trace that its `traceparent` names, or else in a new one, which is sampled at
/// random.
[[nodiscard]] trace_context start_trace(const request& req, bool accepts_incoming, sampler sampling);

[[nodiscard]] inline bool is_sampled(const trace_context& trace) noexcept {
    return trace.flags == "01" || trace.flags == "03";
}

/// The `traceparent` of a span in a trace. A well-formed one needs no allocation.
class traceparent_text {
public:
    /// An empty `span_id` means the request's own.
    explicit traceparent_text(const trace_context& trace, std::string_view span_id = {});

    [[nodiscard]] std::string_view view() const noexcept { return {text_.data(), text_.size()}; }

private:
    fmt::basic_memory_buffer<char, 56> text_;
};

}  // namespace sluice::detail
