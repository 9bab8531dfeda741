#pragma once

#include "background/job_files.hpp"
#include "background/store_thread.hpp"
#include "http/request_data.hpp"

namespace sluice::detail::jobs {

/// The handler's response, or the part of it that the request's `Range` selects. `files` may be null. Throws
/// `std::runtime_error` if its file is missing.
task<response> serve_result(stored_result result, const job_status& job, const request_data& req,
                            const job_files* files);

}  // namespace sluice::detail::jobs
