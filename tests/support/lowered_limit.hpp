#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>

namespace sluice::testing {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool sanitizer_needs_descriptors = true;  // UBSan opens a pipe to check a virtual call.
#else
inline constexpr bool sanitizer_needs_descriptors = false;
#endif

/// While this lives, the process has a lower limit on that resource.
class lowered_limit {
public:
    lowered_limit(int resource, rlim_t limit) : resource_{resource} {
        REQUIRE(getrlimit(resource, &usual_) == 0);
        const rlimit lowered{.rlim_cur = limit, .rlim_max = usual_.rlim_max};
        REQUIRE(setrlimit(resource, &lowered) == 0);
    }
    ~lowered_limit() { setrlimit(resource_, &usual_); }
    lowered_limit(const lowered_limit&) = delete;
    lowered_limit& operator=(const lowered_limit&) = delete;

private:
    int resource_;
    rlimit usual_{};
};

/// While this lives, the process cannot open a descriptor.
struct descriptor_shortage : lowered_limit {
    descriptor_shortage() : lowered_limit{RLIMIT_NOFILE, 3} {}
};

}  // namespace sluice::testing
