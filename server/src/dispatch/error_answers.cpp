#include "dispatch/error_answers.hpp"

#include <fmt/format.h>

#include <sluice/async/timeout.hpp>
#include <sluice/executor/detail/step_refused.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "dispatch/isolation.hpp"
#include "dispatch/stop_rules.hpp"
#include "http/client_text.hpp"
#include "http/problem_notes.hpp"
#include "http/routing/route.hpp"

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

/// It names neither the upstream nor what that has sent.
response answer_after(const upstream_error& failed) {
    const status given =
        failed.why() == upstream_failure::status && failed.answer() ? failed.answer()->code() : status::ok;
    if (failed.why() == upstream_failure::refused || given == status::service_unavailable ||
        given == status::too_many_requests) {
        return refusal_answer(refusal_reason::upstream, "the service is too busy");
    }
    if (failed.why() == upstream_failure::timed_out || given == status::gateway_timeout) {
        return stopped_answer(status::gateway_timeout);
    }
    return problem{status::bad_gateway};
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

bool may_have_acted(const request_data& req, const route* matched) noexcept {
    return matched && req.context.times.time_of(moment::started) && !matched->is_idempotent(req.method_name);
}

response cut_off_answer() {
    return problem{status::internal_server_error, "the request was cut off, and may have taken effect"};
}

std::optional<problem> error_answers::heed_notes(const problem& error, const request_data& req,
                                                 const route* matched) const {
    const problem_notes* const notes = problem_notes::of(error);
    for (std::string_view rest = notes ? notes->advice : std::string_view{}; !rest.empty();) {
        const std::string_view line = cut(rest, '\n');
        if (const std::size_t hash = std::hash<std::string_view>{}(line);
            advised[hash % advised.size()].exchange(hash) != hash) {
            log.warn(line);
        }
    }
    if (!notes || !notes->source || was_sent_in(req, *notes->source)) {
        return std::nullopt;
    }
    log.error(fmt::format("in {}, from_json failed on text that is not the request's: {}",
                          name_of_route(matched), error.detail()));
    // What a handler has read from a stream is gone, and cannot be compared.
    return req.feed ? problem{status::bad_request, "the JSON is not valid"}
                    : problem{status::internal_server_error};
}

response error_answers::for_exception(const request_data& req, const route* matched) const noexcept {
    try {
        throw;
    } catch (const problem& meant) {
        if (const std::optional<problem> instead = heed_notes(meant, req, matched)) {
            return *instead;
        }
    } catch (const worker_lost& lost) {
        log.error(fmt::format("in {}, {}", name_of_route(matched), lost.what()));
        return problem{status::internal_server_error};
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is thrown again below
    }
    try {
        return catch_from(0, req);
    } catch (const problem& meant) {
        return meant;
    } catch (const step_refused& refused) {
        return refusal_answer(refused.refusal);
    } catch (const overloaded& refused) {
        return refusal_answer(refusal_reason::overloaded, refused.what());
    } catch (const upstream_error& failed) {
        log_failed_call(failed, matched);
        return answer_after(failed);
    } catch (const timed_out&) {
        return stopped_answer(status::gateway_timeout);
    } catch (const cancelled&) {
        const status code = status_after(req.stop_reason());
        return code == status::service_unavailable && may_have_acted(req, matched) ? cut_off_answer()
                                                                                   : stopped_answer(code);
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
    if (const std::optional<problem> instead = heed_notes(*response_access::cause(answer), req, matched)) {
        answer = *instead;
    }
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

void error_answers::log_failed_call(const upstream_error& failed, const route* matched) const {
    if (failed_calls.allows(std::chrono::steady_clock::now())) {
        log.warn(fmt::format("in {}, {}", name_of_route(matched), failed.what()));
    }
}

void error_answers::log_exception(std::string_view thrower, const route* matched) const {
    log.error(fmt::format("{} of {} threw: {}", thrower, name_of_route(matched),
                          async::detail::describe(std::current_exception())));
}

}  // namespace sluice::detail
