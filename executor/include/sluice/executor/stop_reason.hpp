#pragma once

#include <cstdint>

// A plain value, for any thread and any time.

namespace sluice {

/// Why work on a request was asked to stop.
enum class stop_reason : std::uint8_t { none, client_gone, deadline, shutdown };

}  // namespace sluice
