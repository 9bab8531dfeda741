#pragma once

#ifdef __linux__

#include <array>
#include <cstddef>

#include <sched.h>

namespace sluice::threadpool::detail {

/// An affinity mask with room for more CPUs than a kernel supports. A lone `cpu_set_t` stops at 1,024.
class cpu_mask {
public:
    static constexpr std::size_t capacity = std::size_t{16} * CPU_SETSIZE;
    static constexpr std::size_t bytes = capacity / CPU_SETSIZE * sizeof(cpu_set_t);

    /// Ignores a CPU beyond the capacity.
    void add(std::size_t cpu) noexcept { CPU_SET_S(cpu, bytes, sets_.data()); }
    [[nodiscard]] bool contains(std::size_t cpu) const noexcept {
        return CPU_ISSET_S(cpu, bytes, sets_.data());
    }
    [[nodiscard]] cpu_set_t* native() noexcept { return sets_.data(); }

private:
    std::array<cpu_set_t, capacity / CPU_SETSIZE> sets_{};
};

}  // namespace sluice::threadpool::detail

#endif
