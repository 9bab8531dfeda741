#include "upstream/call_context.hpp"

#include <sluice/middleware/request_id.hpp>

#include "dispatch/service.hpp"
#include "handlers/middleware/ids.hpp"
#include "handlers/middleware/trace_start.hpp"

namespace sluice::detail {

call_context::call_context(const request_scope& scope)
    : request{&scope.request()},
      jobs{scope.options_for_step()},
      deadline{scope.rule() == step_deadline::request ? request->deadline.load() : no_deadline},
      has_callers_deadline{jobs.caller_timeout && jobs.arrival &&
                           deadline == deadline_after(*jobs.arrival, *jobs.caller_timeout)},
      blocks_worker{scope.blocks_worker},
      blocked_executor{scope.blocks_worker && !scope.blocks_origin ? scope.held_worker : nullptr},
      scope{&scope} {
    static const std::string usual_name = request_id_options{}.header;
    const request_host& owner = request_host::of(*request);
    if (const auto* const id = owner.hosted().find<correlation_id>()) {
        const auto* const named = owner.hosted().find<request_id_field>();
        request_id = {named ? named->name : usual_name, id->text};
    }
    route = owner.hosted().pattern();
    trace = owner.hosted().find<trace_context>();
    has_spans = trace && owner.served().tracer && is_sampled(*trace);
}

}  // namespace sluice::detail
