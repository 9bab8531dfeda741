#pragma once

#include <sluice/server/middleware.hpp>

namespace sluice {

/// Puts the request's `timings` into a `Server-Timing` field, which browsers show in their developer tools.
/// That tells a client the names of executors, upstreams and spans.
[[nodiscard]] middleware server_timing();

}  // namespace sluice
