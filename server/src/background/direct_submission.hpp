#pragma once

#include <string>

#include <sluice/server/background.hpp>

#include "dispatch/service.hpp"

namespace sluice::detail::jobs {

/// Submits a job as its route would, but without middleware, and blocks until it is stored. Gives its path.
[[nodiscard]] std::string submit_directly(const service& served, const job_request& asked);

}  // namespace sluice::detail::jobs
