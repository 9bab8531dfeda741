#include "background/job_document.hpp"

#include <sluice/server/typed/json.hpp>

// Outside `detail`, because generated clients are given the struct's full name.
namespace sluice {
namespace {

struct background_job_list {
    std::vector<background_job> jobs;
    std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(background_job_list, (), (jobs, next))

template <class T>
std::optional<T> unless_empty(const T& value) {
    return value == T{} ? std::nullopt : std::optional{value};
}

}  // namespace
}  // namespace sluice

namespace sluice::detail::jobs {

job_info info_of(const job_status& job) {
    return {
        {job.id, public_state(job.state), job.progress, job.attempts, job.created, unless_empty(job.started),
         unless_empty(job.ended), unless_empty(job.error), job.route, unless_empty(job.due)},
        job.owner.starts_with(owner_is_principal) ? job.owner.substr(1) : "",
        job.note};
}

std::string job_document(const job_status& job) {
    return to_json<background_job>(info_of(job));
}

void describe_job_document(route_description& route, status code) {
    describe_json_answer(route, code, shape_of<background_job>());
}

std::string list_document(const job_page& page, const std::string& next) {
    return to_json(background_job_list{{page.jobs.begin(), page.jobs.end()}, unless_empty(next)});
}

void describe_list_document(route_description& route) {
    describe_json_answer(route, status::ok, shape_of<background_job_list>());
}

}  // namespace sluice::detail::jobs
