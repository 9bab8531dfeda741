#include "harness.hpp"

#include <cstdlib>
#include <new>
#include <optional>

#include <sched.h>

namespace sluice::testing {
namespace {

thread_local std::size_t allocation_count = 0;
thread_local std::optional<std::size_t> doomed_allocation;

}  // namespace

std::size_t allocations() {
    return allocation_count;
}

void fail_allocation_after(std::size_t successes) {
    doomed_allocation = allocation_count + successes;
}

void let_allocations_succeed() {
    doomed_allocation.reset();
}

std::vector<int> own_cpus() {
    cpu_set_t mask{};
    ::sched_getaffinity(0, sizeof mask, &mask);
    std::vector<int> cpus;
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &mask)) {
            cpus.push_back(static_cast<int>(cpu));
        }
    }
    return cpus;
}

}  // namespace sluice::testing

void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
    using namespace sluice::testing;
    return allocation_count++ == doomed_allocation ? nullptr : std::malloc(size);
}

void* operator new(std::size_t size) {
    if (void* const memory = operator new(size, std::nothrow)) {
        return memory;
    }
    throw std::bad_alloc{};
}

void* operator new(std::size_t size, std::align_val_t alignment) {
    using namespace sluice::testing;
    void* memory = nullptr;
    if (allocation_count++ == doomed_allocation ||
        ::posix_memalign(&memory, static_cast<std::size_t>(alignment), size) != 0) {
        throw std::bad_alloc{};
    }
    return memory;
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept {
    std::free(memory);
}

void operator delete(void* memory, std::align_val_t) noexcept {
    std::free(memory);
}

void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
    std::free(memory);
}
