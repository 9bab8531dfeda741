#pragma once

#include <cstddef>

namespace sluice::async::detail {

/// A base for objects that come and go with each request, such as coroutine frames. Their memory comes from a
/// cache of the thread's, as a turn of a loop makes more of them at once than malloc's has room for.
struct recycled {
    [[nodiscard]] static void* operator new(std::size_t size);
    static void operator delete(void* block) noexcept;
};

}  // namespace sluice::async::detail
