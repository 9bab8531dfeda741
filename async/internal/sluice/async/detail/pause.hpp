#pragma once

namespace sluice::async::detail {

/// Spins for `times` CPU pause instructions, each some tens of nanoseconds, without yielding the CPU.
inline void pause(int times) noexcept {
    for (; times > 0; --times) {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("isb");  // On most cores, `yield` takes no time at all.
#endif
    }
}

}  // namespace sluice::async::detail
