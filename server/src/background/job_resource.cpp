#include "background/job_resource.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/background.hpp>
#include <sluice/server/http/parameters.hpp>
#include <sluice/server/http/stream.hpp>
#include <sluice/server/typed/schema.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "background/job_answers.hpp"
#include "background/job_document.hpp"
#include "background/job_listing.hpp"
#include "background/job_management.hpp"
#include "background/job_result.hpp"
#include "background/preferences.hpp"
#include "http/target.hpp"

namespace sluice::detail::jobs {

namespace {

constexpr std::string_view last_event_id = "end";

response no_such_job() {
    return problem{status::not_found, "there is no such job, or it was deleted, or it ended too long ago"};
}

/// Set when the client closes the connection, even only for sending. For the request's I/O thread.
std::stop_token client_departure(const request& req) {
    return const_cast<request_data&>(request_data::of(req)).context.cancel.token(stop_scope::steps);
}

/// The request's own query, with that page.
std::string query_for_page(const request& req, const std::string& page) {
    std::string text = "?";
    for (std::string_view rest = request_data::of(req).encoded_query; const auto pair = next_pair(rest);) {
        if (decode_form_text(pair->name) != "page") {
            text += fmt::format("{}={}&", pair->name, pair->value);
        }
    }
    return text + "page=" + page;
}

void describe_header(route_description& route, std::string name, std::string description) {
    route.parameters.push_back(
        {std::move(name), "header", false, R"({"type":"string"})", std::move(description)});
}

void describe_job(route_description& route) {
    describe_job_document(route, status::ok);
}

void describe_long_poll(route_description& route) {
    describe_job(route);
    describe_header(route, "Prefer", "With `wait=N`, it waits up to N seconds for the job to end.");
}

void describe_events(route_description& route) {
    detail::describe_answer(route, "text/event-stream", R"({"type":"string"})");
}

void describe_no_result(route_description& route) {
    route.answers[status::conflict];
}

void describe_retry(route_description& route) {
    describe_job_document(route, status::accepted);
    route.answers[status::conflict];
}

struct list_query {
    std::optional<background_job_state> state;
    std::optional<std::string> route;
    std::size_t limit = job_filter{}.limit;
    std::optional<std::string> page;
};
BOOST_DESCRIBE_STRUCT(list_query, (), (state, route, limit, page))

[[maybe_unused]] void describe_schema(schema<list_query>& rules) {
    rules.member(&list_query::limit).range(1, max_jobs_in_a_page);
}

void describe_list(route_description& route) {
    query<list_query>::describe(route);
    describe_list_document(route);
    route.answers[status::forbidden];
}

/// Gives an event for each change of a job.
class job_follower {
public:
    job_follower(store_thread& store, job_status first) : store_{&store}, job_{std::move(first)} {}

    task<std::optional<event>> operator()() {
        for (const job_status sent = job_; has_begun_ && job_ == sent;) {
            if (sent.has_ended() || store_->has_ended_watches()) {
                co_return std::nullopt;
            }
            const store_thread::status_predicate differs = [sent](const job_status& job) {
                return job != sent;
            };
            std::optional<job_status> next = co_await store_->watch(sent.id, differs, std::chrono::hours{1});
            if (!next) {
                co_return std::nullopt;
            }
            job_ = std::move(*next);
        }
        has_begun_ = true;
        const event change{.data = job_document(job_),
                           .id = std::string{job_.has_ended() ? last_event_id : ""}};
        co_return change;
    }

private:
    store_thread* store_;
    job_status job_;
    bool has_begun_ = false;
};

}  // namespace

job_resource::job_resource(router& routes, const route_scope& group, const std::string& path,
                           const job_settings& settings, const std::unique_ptr<store_thread>& store,
                           job_files* files, metrics& registry)
    : group_{&group},
      path_{path},
      pattern_{group.prefix + path.substr(0, path.find_last_not_of('/') + 1)},
      settings_{&settings},
      store_{&store},
      files_{files},
      registry_{&registry} {
    add_route(routes, "GET", "", "A background job", &job_resource::show, describe_long_poll);
    add_route(routes, "DELETE", "", "Cancel a background job, or remove one that has ended",
              &job_resource::cancel, describe_job);
    add_route(routes, "GET", "/events", "A background job's changes", &job_resource::follow, describe_events);
    result_route_ = &add_route(routes, "GET", "/result", "A background job's result",
                               &job_resource::give_result, describe_no_result);
    // An application may have routes of its own in these places.
    try {
        add_route(routes, "POST", "/retry", "Queue a background job that has failed again",
                  &job_resource::retry, describe_retry);
    } catch (const config_error&) {  // NOLINT(bugprone-empty-catch)
    }
    try {
        routes.add("GET", pattern_.text(), route_options_for("The caller's background jobs"),
                   {.coroutine = [this](const request& req) { return unless_store_fails(list(req)); },
                    .describe = describe_list},
                   group_);
    } catch (const config_error&) {  // NOLINT(bugprone-empty-catch)
    }
}

route_options job_resource::route_options_for(std::string summary) const {
    return {.summary = std::move(summary), .tags = group_->defaults.tags, .hidden = group_->defaults.hidden};
}

route& job_resource::add_route(router& routes, std::string_view method, const std::string& ending,
                               std::string summary, answerer answer, void (*describe)(route_description&)) {
    routes.add(method, fmt::format("{}/{{job_id}}{}", pattern_.text(), ending),
               route_options_for(std::move(summary)),
               {.coroutine =
                    [this, answer](const request& req) { return unless_store_fails(find_then(req, answer)); },
                .describe = describe},
               group_);
    route& added = routes.all().back();
    added.description.answers[status::not_found];
    return added;
}

void job_resource::take_over(route& background) {
    const bool on_request = background.handler.background->options.on_request;
    background.makes_job = [on_request](const request& req) {
        // Only a job outlasts its request, and so can answer a repeat.
        return !on_request || preferences{req}.respond_async || !idempotency_key(req).empty();
    };
    background.max_job_bytes = settings_->max_bytes_in_store();
    background.has_job_files = files_ != nullptr;
    owners_.add_route(background);
    background.submit_job = [this, &background](const request& req) {
        return submit(background, request_data::of(req));
    };

    route_description& own = background.description;
    route_description& result = result_route_->description;
    result.schemas.insert(own.schemas.begin(), own.schemas.end());
    for (const auto& [code, bodies] : own.answers) {
        std::ranges::copy(bodies, std::back_inserter(result.answers[code]));
    }
    if (on_request) {
        describe_header(own, "Prefer",
                        "`respond-async, wait=N` makes it a job, and waits N seconds for that.");
    } else {
        route_description submission;
        background.handler.background->describe_arguments(submission);
        own.answers = std::move(submission.answers);
        background.options.produces.clear();
    }
    describe_header(own, "Idempotency-Key", "A repeat of the request with this key gets the same job.");
    describe_job_document(own, status::accepted);
    own.answer_headers[status::accepted] = {"Location"};
}

std::string job_resource::location_of(const request& req, const std::string& id) const {
    return fmt::format("{}/{}", owners_.path_for(req), id);
}

/// Another's job looks like one that does not exist.
task<response> job_resource::find_then(const request& req, answerer answer) const {
    std::string id = lower_case(req.param("job_id"));
    std::optional<job_status> job = co_await (*store_)->watch(std::move(id), nullptr, {});
    if (!job || !owners_.may_see(req, job->viewer)) {
        co_return no_such_job();
    }
    co_return co_await (this->*answer)(req, std::move(*job));
}

task<job_status> job_resource::wait_for_end(const request& req, job_status job,
                                            async::duration patience) const {
    if (job.has_ended() || patience == async::duration{}) {
        co_return job;
    }
    const std::stop_token departure = client_departure(req);
    const std::optional<job_status> later =
        co_await (*store_)->watch(job.id, &job_status::has_ended, patience, departure);
    co_return later.value_or(job);
}

task<response> job_resource::show(const request& req, job_status job) const {
    job = co_await wait_for_end(req, job, preferences{req}.wait);
    co_return document_response(job);
}

task<response> job_resource::follow(const request& req, job_status job) const {
    if (req.header("Last-Event-ID") == last_event_id) {
        co_return status::no_content;  // Nothing else keeps a browser from reconnecting.
    }
    co_return event_stream(job_follower{**store_, std::move(job)});
}

task<response> job_resource::give_result(const request& req, job_status job) const {
    job = co_await wait_for_end(req, job, preferences{req}.wait);
    co_return co_await result_of(req, job, false);
}

task<response> job_resource::result_of(const request& req, job_status job, bool continues) const {
    if (!job.has_ended() || job.state == state::cancelled) {
        co_return problem{status::conflict,
                          job.has_ended() ? "the job was cancelled" : "the job has not ended yet"};
    }
    std::optional<stored_result> answer = co_await (*store_)->response_of(job.id, continues);
    if (!answer && job.state == state::succeeded) {
        co_return no_such_job();
    }
    if (!answer) {
        co_return problem{status::internal_server_error, "the job has no result: " + job.error};
    }
    task<response> serving = serve_result(std::move(*answer), job, request_data::of(req), files_);
    co_return co_await std::move(serving);
}

task<response> job_resource::retry(const request& req, job_status job) const {
    const std::optional<job_status> queued = co_await retry_failed(**store_, job);
    if (!queued) {
        co_return problem{status::conflict, job.state == state::failed
                                                ? "the job's request is no longer stored"
                                                : "only a job that has failed can be retried"};
    }
    response accepted = document_response(*queued);
    accepted.set_status(status::accepted).set_header("Location", location_of(req, job.id));
    co_return accepted;
}

task<response> job_resource::list(const request& req) const {
    std::vector<std::string> owners = owners_.owners_for(req);
    if (owners.empty()) {
        co_return problem{status::forbidden, "only a caller with an identity has a list of jobs"};
    }
    const list_query asked = *query<list_query>::from_request(req);
    task<job_page> listing =
        list_page(**store_, {{}, asked.state, asked.route.value_or(""), asked.limit, asked.page.value_or("")},
                  std::move(owners), [&](const std::string& viewer) { return owners_.may_see(req, viewer); });
    const job_page page = co_await std::move(listing);
    const std::string next = page.next.empty() ? "" : owners_.path_for(req) + query_for_page(req, page.next);
    response listed{list_document(page, next), media::json};
    listed.set_header("Cache-Control", "no-store");
    co_return listed;
}

task<response> job_resource::cancel(const request&, job_status job) const {
    if (job.has_ended()) {
        co_await (*store_)->change(&job_store::remove, job.id);
        co_return document_response(job);
    }
    co_await (*store_)->change(&job_store::cancel, job.id);
    const std::optional<job_status> now = co_await (*store_)->watch(job.id, nullptr, {});
    co_return document_response(now.value_or(job));
}

}  // namespace sluice::detail::jobs
