#include <algorithm>

#include <sluice/server/background.hpp>

#include "http/request_data.hpp"

namespace sluice {

progress progress::from_request(const request& req) noexcept {
    detail::stored_job_signals* const job = detail::request_data::of(req).stored_job;
    return progress{job ? &job->progress : nullptr};
}

void progress::report(double done) const noexcept {
    if (shown_) {
        shown_->store(done > 0 ? std::min(done, 1.0) : 0, std::memory_order_relaxed);  // NaN counts as 0.
    }
}

}  // namespace sluice
