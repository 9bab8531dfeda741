#pragma once

#include <cstdint>

namespace sluice::threadpool::detail {

/// What Linux's `sched_getattr` and `sched_setattr` take. glibc declares it only from version 2.41, and
/// the kernel's own header clashes with `<sched.h>`.
struct scheduling_attributes {
    static constexpr std::uint64_t resets_on_fork = 0x01;
    static constexpr std::uint64_t sets_min_utilisation = 0x20;
    static constexpr std::uint32_t full_utilisation = 1024;

    std::uint32_t size = sizeof(scheduling_attributes);
    std::uint32_t policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::uint64_t runtime = 0;
    std::uint64_t deadline = 0;
    std::uint64_t period = 0;
    std::uint32_t min_utilisation = 0;
    std::uint32_t max_utilisation = 0;
};

}  // namespace sluice::threadpool::detail
