#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "cache_line.hpp"

namespace sluice::threadpool::detail {

/// An unbounded FIFO queue, safe from any thread. Writers share one lock and readers another, so a preempted
/// reader blocks no writer. It keeps its memory, and growing moves no item.
///
/// Publishing, `pushed()` and `empty()` are sequentially consistent, so no wake-up is lost. If a writer
/// publishes and then looks for sleepers, while a reader announces its sleep and then calls `empty()`, at
/// least one sees the other.
template <class T>
class two_lock_queue {
public:
    /// Holds the writers' lock. Readers see nothing of what it adds until `publish()`, which must follow.
    class writer {
    public:
        explicit writer(two_lock_queue& queue) : queue_{queue}, lock_{queue.back_.mutex} {}

        /// Constructs an item from `parts`. If the queue is closed, or this throws, they stay with the
        /// caller.
        template <class... Parts>
        void add(Parts&&... parts) {
            auto& back = queue_.back_;
            if (back.closed) {
                return;
            }
            const std::size_t slot = back.added % block_size;
            if (slot == 0) {
                queue_.open_next_block();
            }
            back.current->slots[slot].emplace(std::forward<Parts>(parts)...);
            ++back.added;
        }

        void publish() noexcept { queue_.pushed_ = queue_.back_.added; }

    private:
        two_lock_queue& queue_;
        std::scoped_lock<std::mutex> lock_;
    };

    two_lock_queue() = default;
    two_lock_queue(const two_lock_queue&) = delete;
    two_lock_queue& operator=(const two_lock_queue&) = delete;
    ~two_lock_queue() {
        while (back_.oldest) {  // a long chain would overflow the stack if each block destroyed the next
            back_.oldest = std::move(back_.oldest->next);
        }
    }

    void push(T&& item) {
        writer back{*this};
        back.add(std::move(item));
        back.publish();
    }

    [[nodiscard]] std::optional<T> pop() noexcept {
        if (empty()) {
            return std::nullopt;
        }
        const std::scoped_lock lock{front_.mutex};
        const std::uint64_t popped = front_.popped.load(std::memory_order_relaxed);
        if (popped == front_.known_pushed.load(std::memory_order_relaxed)) {
            const std::uint64_t now_pushed = pushed();
            if (popped == now_pushed) {
                return std::nullopt;
            }
            front_.known_pushed.store(now_pushed, std::memory_order_relaxed);
        }
        const std::size_t slot = popped % block_size;
        if (slot == 0) {
            front_.current = popped == 0 ? first_block_ : front_.current->next.get();
        }
        std::optional<T> oldest = std::exchange(front_.current->slots[slot], std::nullopt);
        front_.popped.store(popped + 1, std::memory_order_release);
        return oldest;
    }

    /// Takes no lock, and may miss a `pop()` that is just ending.
    [[nodiscard]] bool empty() const noexcept {
        const std::uint64_t popped = front_.popped.load(std::memory_order_acquire);
        return popped >= front_.known_pushed.load(std::memory_order_relaxed) && popped == pushed();
    }

    /// How many items were ever published.
    [[nodiscard]] std::uint64_t pushed() const noexcept { return pushed_; }

    /// Waits for any writer, and refuses all later items.
    void close() noexcept {
        const std::scoped_lock lock{back_.mutex};
        back_.closed = true;
    }

    /// Destroys the items, holding no lock as it does.
    void clear() noexcept {
        while (pop()) {
        }
    }

private:
    static constexpr std::size_t block_size = 64;

    struct block {
        std::array<std::optional<T>, block_size> slots;
        std::unique_ptr<block> next;
    };

    struct writers_side {
        std::mutex mutex;
        bool closed = false;
        std::uint64_t added = 0;
        block* current = nullptr;
        std::unique_ptr<block> oldest;
        std::uint64_t oldest_begins_at = 0;
    };

    struct readers_side {
        std::mutex mutex;
        std::atomic<std::uint64_t> popped = 0;
        /// A cached `pushed_`, so that readers with a backlog do not contend for the writers' cache line.
        std::atomic<std::uint64_t> known_pushed = 0;
        block* current = nullptr;
    };

    void open_next_block() {
        std::unique_ptr<block>& link = back_.current ? back_.current->next : back_.oldest;
        link = spare_block();
        if (!back_.current) {
            first_block_ = link.get();
        }
        back_.current = link.get();
    }

    /// The readers need a block's `next` until they have taken an item from the block after it.
    std::unique_ptr<block> spare_block() {
        if (front_.popped.load(std::memory_order_acquire) <= back_.oldest_begins_at + block_size) {
            return std::make_unique<block>();
        }
        back_.oldest_begins_at += block_size;
        return std::exchange(back_.oldest, std::move(back_.oldest->next));
    }

    alignas(cache_line_size) writers_side back_;
    alignas(cache_line_size) readers_side front_;
    alignas(cache_line_size) std::atomic<std::uint64_t> pushed_ = 0;
    block* first_block_ = nullptr;
};

}  // namespace sluice::threadpool::detail
