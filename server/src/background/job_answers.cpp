#include "background/job_answers.hpp"

#include "background/job_document.hpp"
#include "background/job_files.hpp"
#include "http/refusal.hpp"

namespace sluice::detail::jobs {

response store_unavailable() {
    return refusal_answer(refusal_reason::job_store, "the store of background jobs cannot be used now");
}

task<response> unless_store_fails(task<response> work) {
    try {
        co_return co_await std::move(work);
    } catch (const store_error&) {
        co_return store_unavailable();
    } catch (const job_files::no_room& lack) {
        co_return refusal_answer(refusal_reason::job_store, lack.what());
    }
}

response document_response(const job_status& job) {
    return response{job_document(job), media::json}.set_header("Cache-Control", "no-store");
}

}  // namespace sluice::detail::jobs
