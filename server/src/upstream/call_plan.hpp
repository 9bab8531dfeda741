#pragma once

#include <memory>

#include "upstream/call_context.hpp"
#include "upstream/upstream_state.hpp"

namespace sluice::detail {

/// What all the attempts of one call have in common.
struct call_plan {
    call_plan(upstream_state& target, dispatcher& thread, const call_context& context,
              outgoing_request&& asked, bool streams_answer);

    upstream_state* target;
    dispatcher* thread;
    std::shared_ptr<const upstream_settings> settings;
    call_context context;
    /// With its whole target. A redirect changes it.
    outgoing_request asked;
    /// Set once a redirect has left the upstream's origin, even if another has led back. The call then leaves
    /// the upstream's credentials and health alone.
    std::unique_ptr<http_url> redirected;
    /// Equal for calls with the same method and pattern.
    std::uint64_t kind;
    async::duration timeout;
    /// The earlier of the timeout's end and the request's deadline.
    async::time_point deadline;
    bool streams_answer;

    [[nodiscard]] async::time_point now() const noexcept { return thread->context().refresh_now(); }
    [[nodiscard]] const http_url& server() const noexcept {
        return redirected ? *redirected : settings->connection.url;
    }
    [[nodiscard]] call_source source() const noexcept;
    /// An error that names the upstream and the call.
    [[nodiscard]] upstream_error failure(upstream_failure why, std::string_view text) const;
};

}  // namespace sluice::detail
