#pragma once

#include "dispatch/caching/cached_route.hpp"

namespace sluice::detail {

class exchange;

/// Answers a request with a kept answer, or with that of a run which it starts or joins.
void serve_from_cache(cached_route& cache, exchange& asking);

}  // namespace sluice::detail
