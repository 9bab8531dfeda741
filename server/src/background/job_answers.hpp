#pragma once

#include <sluice/async/task.hpp>
#include <sluice/server/http/response.hpp>

#include "background/job_store.hpp"

namespace sluice::detail::jobs {

[[nodiscard]] response store_unavailable();
/// Turns a failure of the store, or a lack of room for a file, into a refusal.
task<response> unless_store_fails(task<response> work);
[[nodiscard]] response document_response(const job_status& job);

}  // namespace sluice::detail::jobs
