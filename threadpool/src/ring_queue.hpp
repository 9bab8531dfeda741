#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace sluice::threadpool::detail {

/// A FIFO ring buffer. Unlike `std::deque` it keeps its memory, and allocates only when it is full.
template <class T>
class ring_queue {
public:
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

    /// If this throws, nothing has changed.
    void push(T&& item) {
        if (size_ == slots_.size()) {
            grow();
        }
        slot(size_++) = std::move(item);
    }

    /// The queue must not be empty.
    T pop() noexcept {
        T oldest = std::move(slot(0));
        --size_;
        // Restarting at slot 0 keeps a short queue in the same few cache lines, however long it once was.
        front_ = empty() ? 0 : front_ + 1;
        return oldest;
    }

private:
    T& slot(std::size_t position) noexcept { return slots_[(front_ + position) & (slots_.size() - 1)]; }

    void grow() {
        std::vector<T> larger(std::max<std::size_t>(4, 2 * slots_.size()));
        for (std::size_t position = 0; position < size_; ++position) {
            larger[position] = std::move(slot(position));
        }
        slots_ = std::move(larger);
        front_ = 0;
    }

    std::vector<T> slots_;  // none, or a power of two
    std::size_t front_ = 0;
    std::size_t size_ = 0;
};

}  // namespace sluice::threadpool::detail
