#pragma once

#include <cstddef>
#include <cstdint>

// A plain value, for any thread and any time.

namespace sluice {

/// How urgent heavy work is. Each backend maps the five levels to its own, or says that it has none.
enum class priority : std::uint8_t { lowest, low, normal, high, highest };

inline constexpr std::size_t priority_count = 5;

}  // namespace sluice
