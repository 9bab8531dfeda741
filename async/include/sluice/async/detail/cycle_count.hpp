#pragma once

#include <cstdint>

namespace sluice::async::detail {

/// Both are zero on a CPU whose counter is not known.
struct cycle_count {
    std::uint64_t now = 0;
    /// How far the counter advances in a few microseconds.
    std::uint64_t negligible = 0;
};

inline cycle_count read_cycle_count() noexcept {
#if defined(__x86_64__)
    return {__builtin_ia32_rdtsc(), 8192};
#elif defined(__aarch64__)
    std::uint64_t now = 0;
    std::uint64_t per_second = 0;  // From tens of MHz to 1 GHz.
    asm volatile("mrs %0, cntvct_el0" : "=r"(now));
    asm("mrs %0, cntfrq_el0" : "=r"(per_second));
    return {now, per_second >> 18U};
#else
    return {};
#endif
}

}  // namespace sluice::async::detail
