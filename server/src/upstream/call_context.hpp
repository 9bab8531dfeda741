#pragma once

#include <sluice/executor/detail/request_context.hpp>
#include <sluice/middleware/traceparent.hpp>
#include <sluice/server/http/request.hpp>

namespace sluice::detail {

/// What a call inherits from the request that makes it.
struct call_context {
    /// For a call that belongs to no request.
    call_context() = default;
    /// For the request's I/O thread.
    explicit call_context(const request_scope& scope);

    request_context* request = nullptr;
    /// Its pattern.
    std::string_view route{};
    /// The priority and the client.
    job_options jobs{.client_is_waiting = false};
    async::time_point deadline = no_deadline;
    /// Whether a header of the request has set it.
    bool has_callers_deadline = false;
    bool blocks_worker = false;
    /// Whose worker that is. Null if it is no executor's, or is the request's own I/O thread.
    const executor* blocked_executor = nullptr;
    /// Equal for the calls of one worker.
    const void* scope = nullptr;
    /// Null if the request has none.
    const trace_context* trace = nullptr;
    /// Whether each attempt is a span that will be exported.
    bool has_spans = false;
    /// It has no name if the request has no id.
    field request_id{};
};

}  // namespace sluice::detail
