#include "dispatch/error_answers.hpp"

#include <fmt/format.h>

#include <sluice/async/timeout.hpp>
#include <sluice/executor/detail/step_refused.hpp>

#include "dispatch/stop_rules.hpp"
#include "routing/route.hpp"

namespace sluice::detail {

namespace {

/// For a handler that has let `cancelled` escape.
status status_after(stop_reason reason) noexcept {
    switch (reason) {
        case stop_reason::client_gone:
            return client_closed_request;
        case stop_reason::deadline:
            return status::gateway_timeout;
        default:
            return status::service_unavailable;
    }
}

}  // namespace

response stopped_answer(status code) {
    if (code == client_closed_request) {
        return problem{client_closed_request,
                       "the client closed its side of the connection, which cancels heavy work"};
    }
    if (code == status::gateway_timeout) {
        return problem{status::gateway_timeout, "the work was not finished by its deadline"};
    }
    return problem{status::service_unavailable, "the request was cancelled"};
}

response error_answers::for_exception(const request_data& req, const route* matched) const noexcept {
    try {
        return catch_from(0, req);
    } catch (const problem& meant) {
        return meant;
    } catch (const step_refused& refused) {
        return refusal_answer(refused.refusal);
    } catch (const overloaded& refused) {
        return refusal_answer(refusal_reason::overloaded, refused.what());
    } catch (const timed_out&) {
        return stopped_answer(status::gateway_timeout);
    } catch (const cancelled&) {
        return stopped_answer(status_after(req.stop_reason()));
    } catch (...) {
        log_exception("the handler", matched);
        return problem{status::internal_server_error};
    }
}

response error_answers::catch_from(std::size_t first, const request_data& req) const {
    if (first == catchers.size()) {
        throw;
    }
    try {
        return catchers[first](req);
    } catch (...) {
        return catch_from(first + 1, req);
    }
}

void error_answers::replace_page(response& answer, const request_data& req,
                                 const route* matched) const noexcept {
    const std::shared_ptr<const problem> cause = std::move(response_access::cause(answer));
    if (!page) {
        return;
    }
    try {
        response replacement = page(*cause, req);
        response_access::cause(replacement).reset();
        if (replacement.code() == status::ok) {
            replacement.set_status(answer.code());
        }
        answer.remove_header("Content-Type");
        for (const auto& [name, value] : answer.headers()) {
            replacement.add_header(name, value);
        }
        if (response_access::closes(answer)) {
            replacement.add_header("Connection", "close");
        }
        response_access::refusal(replacement) = response_access::refusal(answer);
        answer = std::move(replacement);
    } catch (...) {
        log_exception("the error page", matched);
    }
}

void error_answers::log_exception(std::string_view thrower, const route* matched) const {
    log.error(fmt::format("{} of {} threw: {}", thrower, name_of_route(matched),
                          async::detail::describe(std::current_exception())));
}

}  // namespace sluice::detail
