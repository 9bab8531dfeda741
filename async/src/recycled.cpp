#include <sluice/async/detail/block_cache.hpp>
#include <sluice/async/detail/recycled.hpp>

namespace sluice::async::detail {

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t max_recycled_bytes = 0;  // So that a use after the end is seen.
#else
constexpr std::size_t max_recycled_bytes = 524'288;
#endif

/// Null until the thread first allocates, and again once it is ending.
constinit thread_local block_cache* own_cache = nullptr;

struct cache_owner {
    cache_owner() noexcept { own_cache = &cache; }
    ~cache_owner() { own_cache = nullptr; }

    block_cache cache{max_recycled_bytes};
};

}  // namespace

void* recycled::operator new(std::size_t size) {
    if (!own_cache) [[unlikely]] {
        thread_local cache_owner owner;
    }
    void* const block = own_cache ? own_cache->take(size) : block_cache::allocate(size);
    return block ? block : throw std::bad_alloc{};
}

void recycled::operator delete(void* block) noexcept {
    own_cache ? own_cache->give(block) : block_cache::deallocate(block);
}

}  // namespace sluice::async::detail
