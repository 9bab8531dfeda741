#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>

namespace sluice::testing {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool sanitizer_needs_descriptors = true;  // UBSan opens a pipe to check a virtual call.
#else
inline constexpr bool sanitizer_needs_descriptors = false;
#endif

/// While this lives, the process cannot open a descriptor.
class descriptor_shortage {
public:
    descriptor_shortage() {
        REQUIRE(getrlimit(RLIMIT_NOFILE, &usual_) == 0);
        const rlimit standard_streams{.rlim_cur = 3, .rlim_max = usual_.rlim_max};
        REQUIRE(setrlimit(RLIMIT_NOFILE, &standard_streams) == 0);
    }
    ~descriptor_shortage() { setrlimit(RLIMIT_NOFILE, &usual_); }

private:
    rlimit usual_{};
};

}  // namespace sluice::testing
