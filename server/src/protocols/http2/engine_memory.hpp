#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

#include <nghttp2/nghttp2.h>

#include <sluice/async/detail/block_cache.hpp>

namespace sluice::detail {

using async::detail::block_cache;

/// Allocates for one nghttp2 session, and counts what that holds. Its first large blocks, which are the table
/// of streams and the buffer for frames, get whole pages side by side, so that an idle session can do without
/// them.
class engine_memory {
public:
    explicit engine_memory(block_cache& cache) noexcept : cache_{&cache} {}

    [[nodiscard]] nghttp2_mem functions() noexcept;
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
    /// Gives the system those blocks' pages that hold only zeros, and those of the block that `scratch`
    /// points into. They read as zeros afterwards.
    void release_pages(const void* scratch) noexcept;

private:
    void* take(std::size_t size) noexcept;
    /// Null if the arena has no room, or pages are too large for it.
    void* take_pages(std::size_t size) noexcept;
    void give(void* block) noexcept;
    void* resize(void* block, std::size_t size) noexcept;
    /// Null if the block has no pages of its own. For a null block, a free place.
    [[nodiscard]] std::span<char>* place_of(const void* block) noexcept;

    block_cache* cache_;
    std::size_t bytes_ = 0;
    std::unique_ptr<void, void (*)(void*)> arena_{nullptr, std::free};
    std::size_t arena_used_ = 0;
    std::array<std::span<char>, 2> paged_;
};

}  // namespace sluice::detail
