#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace sluice::async::detail {

/// An allocator that keeps freed small blocks by their size. For one thread, but any cache can take the
/// blocks of another.
class block_cache {
public:
    /// `max_bytes` bounds what it keeps.
    explicit block_cache(std::size_t max_bytes) noexcept : room_{max_bytes} {}
    ~block_cache() {
        for (header* top : shelves_) {
            while (top) {
                std::free(std::exchange(top, top->below));
            }
        }
    }
    block_cache(const block_cache&) = delete;
    block_cache& operator=(const block_cache&) = delete;

    static std::size_t size_of(void* bytes) noexcept {
        return bytes ? (static_cast<header*>(bytes) - 1)->steps * step : 0;
    }

    /// Null if there is no memory.
    void* take(std::size_t size) noexcept {
        const std::size_t steps = (size + step - 1) / step;
        if (steps >= shelves_.size() || !shelves_[steps]) {
            return allocate(size);
        }
        room_ += sizeof(header) + steps * step;
        return std::exchange(shelves_[steps], shelves_[steps]->below) + 1;
    }

    void give(void* bytes) noexcept {
        const std::size_t size = sizeof(header) + size_of(bytes);
        header* const block = bytes ? static_cast<header*>(bytes) - 1 : nullptr;
        if (block && block->steps < shelves_.size() && size <= room_) {
            room_ -= size;
            block->below = std::exchange(shelves_[block->steps], block);
        } else {
            std::free(block);
        }
    }

    // The same without a cache.
    static void* allocate(std::size_t size) noexcept {
        const std::size_t steps = (size + step - 1) / step;
        void* const block = std::malloc(sizeof(header) + steps * step);
        return block ? new (block) header{steps, nullptr} + 1 : nullptr;
    }
    static void deallocate(void* bytes) noexcept {
        std::free(bytes ? static_cast<header*>(bytes) - 1 : nullptr);
    }

private:
    struct alignas(std::max_align_t) header {
        std::size_t steps;
        header* below;
    };

    static constexpr std::size_t step = 32;

    std::array<header*, 2048 / step + 1> shelves_{};
    std::size_t room_;
};

}  // namespace sluice::async::detail
