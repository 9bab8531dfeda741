#pragma once

#include <mutex>

namespace sluice::threadpool::detail {

/// Spins for `times` CPU pause instructions, each some tens of nanoseconds, without yielding the CPU.
inline void pause(int times) noexcept {
    for (; times > 0; --times) {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
    }
}

/// For a lock that is only ever held briefly: waiting a moment is far cheaper than sleeping in the kernel.
inline void lock_soon(std::unique_lock<std::mutex>& lock) {
    for (int wait = 8; wait <= 128; wait *= 2) {
        if (lock.try_lock()) {
            return;
        }
        pause(wait);
    }
    lock.lock();
}

}  // namespace sluice::threadpool::detail
