// The part of `job_resource` that accepts jobs.

#include <fmt/format.h>

#include <sluice/server/background.hpp>

#include "background/job_answers.hpp"
#include "background/job_resource.hpp"
#include "background/job_result.hpp"
#include "background/preferences.hpp"
#include "background/stored_request.hpp"
#include "http/refusal.hpp"
#include "http/unguessable_id.hpp"
#include "plumbing/bulk_queue.hpp"
#include "plumbing/disk_threads.hpp"

namespace sluice::detail::jobs {

task<response> job_resource::submit(const route& target, const request_data& req) const {
    return unless_store_fails(store_and_answer(target, req));
}

task<response> job_resource::store_and_answer(const route& target, const request_data& req) const {
    constexpr std::size_t max_bytes_packed_in_place = 4096;
    std::optional<slot_pool::slot> slot = co_await (*store_)->slot_to_add(req.body().size());
    new_job made;
    made.id = unguessable_id();
    owners_.set_viewer_and_keys(made, target, req);
    set_job_options(made, target, req);
    if (const std::size_t size = req.head.size() + target.bytes_to_store(req.body().size());
        req.memory && size > negligible_bytes) {
        auto share = std::make_shared<shared_reservation>();
        share->resize(size, memory_use::jobs, req.memory->budget());
        made.memory = std::move(share);
    }
    std::string file;
    const auto make = [&] { file = add_work(made, target, req, files_); };
    if (req.bulk && req.body().size() <= std::min(max_bytes_packed_in_place, target.max_job_bytes)) {
        co_await bulk_queue::slice{*req.bulk};
        make();
    } else {
        co_await req.disk->run(std::ref(make));
    }
    // With a key, the job that counts may be an earlier one.
    const std::string certain_id = made.key.empty() ? made.id : "";
    receipt given = co_await (*store_)->add(std::move(made));
    slot.reset();
    if (!file.empty() && given.verdict == verdict::stored) {
        (*store_)->post([files = files_, file] { files->mark_stored(file); });
    } else if (!file.empty() && given.verdict != verdict::in_doubt) {
        const auto remove = [&] { files_->remove(file); };
        co_await req.disk->run(std::ref(remove));
    }
    if (req.bulk) {
        co_await bulk_queue::slice{*req.bulk};  // The whole group of one commit is answered now.
    }
    if (given.verdict > verdict::repeated) {
        response refusal = refusal_for(given.verdict);
        if (given.verdict == verdict::in_doubt && !certain_id.empty()) {
            refusal.set_header("Location", location_of(req, certain_id));
        }
        co_return refusal;
    }
    if (given.verdict == verdict::stored) {
        registry_
            ->counter("sluice_background_jobs_submitted_total", "Jobs that this process has stored.",
                      {{"route", target.name()}})
            .add();
    }

    const preferences wanted{req};
    if (target.handler.background->options.on_request && !wanted.respond_async) {
        co_return co_await answer_with_result(req, given.job);
    }
    const std::string location = location_of(req, given.job.id);
    try {
        if (target.handler.background->options.on_request && wanted.wait > async::duration{}) {
            given.job = co_await wait_for_end(req, given.job, wanted.wait);
            if (std::optional<stored_result> result = co_await (*store_)->response_of(given.job.id, true)) {
                task<response> serving = serve_result(std::move(*result), given.job, req, files_);
                co_return co_await std::move(serving);
            }
        }
    } catch (const store_error&) {  // NOLINT(bugprone-empty-catch): the job is stored, so 202 is the truth
    }
    response accepted = document_response(given.job);
    accepted.set_status(status::accepted).set_header("Location", location);
    if (wanted.respond_async) {
        accepted.set_header("Preference-Applied", "respond-async");
    }
    co_return accepted;
}

/// For a client that expects the handler's answer. Its key makes it safe to try again, whatever it is told.
task<response> job_resource::answer_with_result(const request_data& req, job_status job) const {
    const async::io_context& loop = async::io_context::current();
    const async::time_point deadline = req.context.deadline;
    try {
        while (!job.has_ended() && !(*store_)->has_ended_watches() && loop.now() < deadline) {
            const async::duration patience =
                std::min<async::duration>(deadline - loop.now(), std::chrono::hours{1});
            const std::optional<job_status> later =
                co_await (*store_)->watch(job.id, &job_status::has_ended, patience);
            if (!later) {
                co_return refusal_for(verdict::key_spent);
            }
            job = *later;
        }
        if (job.has_ended()) {
            co_return co_await result_of(req, job, true);
        }
    } catch (const store_error&) {  // NOLINT(bugprone-empty-catch): the job is stored, so 503 would be untrue
    }
    response unfinished = problem{status::gateway_timeout,
                                  "the work goes on as a job. Repeat the request with its Idempotency-Key"};
    unfinished.set_header("Location", location_of(req, job.id));
    co_return unfinished;
}

response job_resource::refusal_for(verdict given) const {
    switch (given) {
        case verdict::key_reused:
            return problem{status::unprocessable_content,
                           "the Idempotency-Key was used for a different request"};
        case verdict::key_spent:
            return problem{status::gone, "the job of this Idempotency-Key has been deleted"};
        case verdict::unavailable:
            return store_unavailable();
        case verdict::in_doubt:
            return problem{status::gateway_timeout,
                           "the store of background jobs has not said whether it has the job, so it may run"};
        case verdict::queue_full:
            return refusal_answer(refusal_reason::queue_full, "too many jobs are waiting (jobs.max_queue)");
        case verdict::too_many:
            return refusal_answer(
                refusal_reason::job_store,
                fmt::format("{} jobs are stored (jobs.max_stored and jobs.keep_ms)", settings_->max_stored));
        default:
            return refusal_answer(
                refusal_reason::job_store,
                fmt::format("the stored jobs would take more than {} bytes (jobs.max_bytes)",
                            settings_->max_bytes));
    }
}

}  // namespace sluice::detail::jobs
