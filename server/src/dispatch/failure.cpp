#include "dispatch/failure.hpp"

#include <fmt/format.h>

#include <sluice/async/timeout.hpp>
#include <sluice/executor/executor.hpp>

#include "routing/route.hpp"

namespace sluice::detail {

response busy_answer(const std::string& detail) {
    return response{problem{status::service_unavailable, detail}}.set_header("Retry-After", "1");
}

response stopped_answer(stop_reason why) {
    if (why == stop_reason::client_gone) {
        return problem{client_closed_request,
                       "the client closed its side of the connection, which cancels heavy work"};
    }
    if (why == stop_reason::deadline) {
        return problem{status::gateway_timeout, "the work was not finished by its deadline"};
    }
    return problem{status::service_unavailable, "the request was cancelled"};
}

response answer_for_exception(const request_data& req, const async::logger& log) noexcept {
    try {
        throw;
    } catch (const problem& meant) {
        return meant;
    } catch (const overloaded& refusal) {
        return busy_answer(refusal.what());
    } catch (const timed_out&) {
        return stopped_answer(stop_reason::deadline);
    } catch (const cancelled&) {
        return stopped_answer(req.why_stopped);
    } catch (...) {
        log.error(fmt::format("the handler of {} threw: {}", req.matched->name(),
                              async::describe(std::current_exception())));
        return problem{status::internal_server_error};
    }
}

}  // namespace sluice::detail
