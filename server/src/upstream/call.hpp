#pragma once

#include <optional>

#include "upstream/attempt.hpp"

namespace sluice::detail {

/// One call to an upstream: its attempts, with retries and redirects. It belongs to one I/O thread.
class call : public async::detail::recycled {
public:
    call(upstream_state& target, dispatcher& thread, const call_context& context, outgoing_request&& asked,
         bool streams_answer);
    call(const call&) = delete;
    call& operator=(const call&) = delete;

    /// Gives the last attempt's answer, or throws its failure. `request` is null unless the call's thread is
    /// the request's own.
    task<> run(response& answer, request_context* request, step_deadline rule);
    /// After the head of a streamed answer.
    task<std::optional<std::string>> read_piece() { return attempt_->read_piece(); }

private:
    /// How long to wait before the next attempt. Nothing if there is to be none.
    [[nodiscard]] std::optional<async::duration> plan_retry(async::duration asked_for);
    /// Changes the plan, if the answer is a redirect that should be followed.
    [[nodiscard]] bool follow_redirect(const response& answer);

    call_plan plan_;
    std::optional<attempt> attempt_;
    int retries_ = 0;
    int redirects_ = 0;
};

}  // namespace sluice::detail
