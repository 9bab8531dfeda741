#include "background/direct_submission.hpp"

#include <fmt/format.h>

#include <sluice/middleware/auth.hpp>

#include "dispatch/direct_call.hpp"
#include "dispatch/job_options.hpp"
#include "http/response_access.hpp"

namespace sluice::detail::jobs {

namespace {

/// The request then views `head`.
const route* match_job(const service& served, const job_request& asked, request_data& req,
                       std::string& head) {
    const route* const target =
        request_parts{asked.method, asked.target, asked.headers}.fill(req, head)
            ? served.routes.find(req.method_name, req.encoded_path, req.encoded_params)
            : nullptr;
    return target && target->submit_job ? target : nullptr;
}

}  // namespace

const route* route_of_job(const service& served, const job_request& asked) {
    request_data req;
    std::string head;
    return match_job(served, asked, req, head);
}

std::string submit_directly(const service& served, const job_request& asked, const scheduled_run& run) {
    request_data req;
    req.bounds = &served.bounds;
    req.disk = &served.disk;
    std::string head;
    const route* const target = match_job(served, asked, req, head);
    if (!target) {
        throw std::invalid_argument{
            fmt::format("no background route matches {} {}", asked.method, asked.target)};
    }
    req.matched_pattern = &target->pattern;

    req.fields.push_back({"Prefer", "respond-async"});
    req.content.expect(asked.body.size(), served.bounds, nullptr);
    req.content.append(asked.body);
    if (!asked.principal.empty()) {
        req.attach(principal{asked.principal});
    }
    if (asked.not_before || !run.schedule.empty()) {
        req.attach(submit_options{
            asked.not_before ? std::chrono::ceil<std::chrono::milliseconds>(*asked.not_before) : timestamp{},
            run});
    }
    req.context.jobs = job_options_for(*target, req);

    response answer = wait_for_result(target->submit_job(req));
    if (const std::shared_ptr<const problem>& refusal = response_access::cause(answer);
        refusal && (run.schedule.empty() || answer.code() != status::gone)) {
        throw problem{*refusal};
    }
    return std::string{answer.header("Location").value_or("")};
}

}  // namespace sluice::detail::jobs
