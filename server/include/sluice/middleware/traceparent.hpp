#pragma once

#include <string>

#include <sluice/server/middleware.hpp>

// The middleware keeps its own copy of the options, and runs on the I/O threads, on many at once.

namespace sluice {

/// A request's place in a W3C trace. A handler takes it as `attached<trace_context>`.
struct trace_context {
    std::string trace_id;
    /// The caller's span. Empty if the trace begins here.
    std::string parent_id;
    /// This request's span.
    std::string span_id;
    /// Two hexadecimal digits. The lowest bit says that the caller may be recording the trace.
    std::string flags;
    /// The `tracestate` to pass on, if there is one.
    std::string state;

    /// The `traceparent` for calls that are made on behalf of the request.
    [[nodiscard]] std::string traceparent() const;

    [[nodiscard]] std::string to_bytes() const;
    [[nodiscard]] static trace_context from_bytes(std::string_view bytes);
};

struct traceparent_options {
    /// Whether to join the trace that a well-formed `traceparent` names.
    bool accept_incoming = true;
};

/// Makes each request a span of its caller's trace, or of a new trace. Returns the span's `traceparent` in
/// the response, and prefixes log records with the trace id, as `request_id` does.
[[nodiscard]] middleware traceparent(traceparent_options options = {});

}  // namespace sluice
