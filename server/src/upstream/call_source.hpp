#pragma once

#include <cstdint>

namespace sluice::detail {

/// Who makes a call, and to which path. Each is a hash.
struct call_source {
    std::uint64_t client = 0;
    std::uint64_t path = 0;

    bool operator==(const call_source&) const = default;
};

}  // namespace sluice::detail
