#include "protocols/http2/engine_memory.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include <sys/mman.h>
#include <unistd.h>

namespace sluice::detail {

namespace {

constexpr std::size_t large_block_bytes = 4096;
/// A table of 4 KiB, and a frame of 16 KiB with its head.
constexpr std::size_t arena_bytes = 4096 + 16'384 + 16;

std::size_t page_bytes() noexcept {
    return static_cast<std::size_t>(::getpagesize());
}

}  // namespace

nghttp2_mem engine_memory::functions() noexcept {
    static constexpr auto of = [](void* self) { return static_cast<engine_memory*>(self); };
    return {this, [](std::size_t size, void* self) { return of(self)->take(size); },
            [](void* block, void* self) { of(self)->give(block); },
            [](std::size_t count, std::size_t size, void* self) {
                void* const block = of(self)->take(count * size);
                return block ? std::memset(block, 0, count * size) : nullptr;
            },
            [](void* block, std::size_t size, void* self) { return of(self)->resize(block, size); }};
}

std::span<char>* engine_memory::place_of(const void* block) noexcept {
    auto* const found =
        std::ranges::find(paged_, block, [](std::span<char> each) -> const void* { return each.data(); });
    return found == paged_.end() ? nullptr : found;
}

void* engine_memory::take(std::size_t size) noexcept {
    if (size >= large_block_bytes) [[unlikely]] {
        if (void* const block = take_pages(size)) {
            return block;
        }
    }
    void* const block = cache_->take(size);
    bytes_ += block_cache::size_of(block);
    return block;
}

void* engine_memory::take_pages(std::size_t size) noexcept {
    std::span<char>* const place = place_of(nullptr);
    // A larger page would cost more than the blocks in it.
    if (!place || arena_used_ + size > arena_bytes || page_bytes() > large_block_bytes) {
        return nullptr;
    }
    if (void* made = nullptr; !arena_) {
        if (::posix_memalign(&made, page_bytes(), arena_bytes) != 0) {
            return nullptr;
        }
        arena_.reset(made);
        bytes_ += arena_bytes;
    }
    *place = {static_cast<char*>(arena_.get()) + arena_used_, size};
    arena_used_ += (size + page_bytes() - 1) / page_bytes() * page_bytes();
    return place->data();
}

void engine_memory::give(void* block) noexcept {
    if (!block) {
        return;
    }
    if (std::span<char>* const place = place_of(block)) [[unlikely]] {
        *place = {};
    } else {
        bytes_ -= block_cache::size_of(block);
        cache_->give(block);
    }
}

void* engine_memory::resize(void* block, std::size_t size) noexcept {
    void* const moved = take(size);
    if (moved && block) {
        const std::span<char>* const place = place_of(block);
        std::memcpy(moved, block, std::min(size, place ? place->size() : block_cache::size_of(block)));
        give(block);
    }
    return moved;
}

void engine_memory::release_pages(const void* scratch) noexcept {
    for (const std::span<char> block : paged_) {
        const std::span<char> pages = block.first(block.size() / page_bytes() * page_bytes());
        const bool is_scratch = std::less_equal<const void*>{}(block.data(), scratch) &&
                                std::less<const void*>{}(scratch, block.data() + block.size());
        if (!pages.empty() && (is_scratch || std::ranges::count(pages, 0) == std::ssize(pages))) {
            ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
        }
    }
}

}  // namespace sluice::detail
