#pragma once

#include <optional>
#include <string>

#include "background/job_files.hpp"
#include "background/job_owner.hpp"
#include "background/job_settings.hpp"
#include "background/store_thread.hpp"
#include "http/request_data.hpp"
#include "http/routing/router.hpp"

namespace sluice::detail::jobs {

/// The HTTP side of the jobs of one group: it answers their submissions, and serves `PATH/{id}` behind the
/// group's middleware.
class job_resource {
public:
    /// Adds its routes. `store` is set before any request, and `files` may be null. Throws `config_error`.
    job_resource(router& routes, const route_scope& group, const std::string& path,
                 const job_settings& settings, const std::unique_ptr<store_thread>& store, job_files* files,
                 metrics& registry);
    job_resource(const job_resource&) = delete;
    job_resource& operator=(const job_resource&) = delete;

    [[nodiscard]] bool is_for(const route_scope& group, const std::string& path) const noexcept {
        return group_ == &group && path_ == path;
    }

    /// Has the route answer with jobs, and describes that.
    void take_over(route& background);

    /// Gives 202 with the job's `Location`, or a refusal.
    task<response> submit(const route& target, const request_data& req) const;

private:
    using answerer = task<response> (job_resource::*)(const request&, job_status) const;

    route& add_route(router& routes, std::string_view method, const std::string& ending, std::string summary,
                     answerer answer, void (*describe)(route_description&));
    [[nodiscard]] route_options route_options_for(std::string summary) const;
    task<response> find_then(const request& req, answerer answer) const;
    task<response> store_and_answer(const route& target, const request_data& req) const;
    task<response> answer_with_result(const request_data& req, job_status job) const;
    task<response> show(const request& req, job_status job) const;
    task<response> follow(const request& req, job_status job) const;
    task<response> give_result(const request& req, job_status job) const;
    task<response> cancel(const request& req, job_status job) const;
    task<response> retry(const request& req, job_status job) const;
    task<response> list(const request& req) const;

    task<response> result_of(const request& req, job_status job, bool continues) const;
    task<job_status> wait_for_end(const request& req, job_status job, async::duration patience) const;
    [[nodiscard]] std::string location_of(const request& req, const std::string& id) const;
    [[nodiscard]] response refusal_for(verdict given) const;

    const route_scope* group_;
    std::string path_;
    route_pattern pattern_;
    job_owners owners_{pattern_};
    const job_settings* settings_;
    const std::unique_ptr<store_thread>* store_;
    job_files* files_;
    metrics* registry_;
    route* result_route_ = nullptr;
};

}  // namespace sluice::detail::jobs
