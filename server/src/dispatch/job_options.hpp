#pragma once

#include <sluice/executor/detail/job.hpp>

#include "http/request_data.hpp"
#include "routing/route.hpp"

namespace sluice::detail {

/// What an executor needs to know about a request. Throws what the route's `per_request` functions throw.
[[nodiscard]] job_options job_options_for(const route& matched, const request_data& request);

}  // namespace sluice::detail
