#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

namespace sluice::detail {

/// The bytes that bodies and messages take, over all connections. `limits` has a bound for each.
struct byte_totals {
    using total = std::atomic<std::uint64_t>;

    total in_memory{0};
    total in_files{0};
    /// Bytes that have arrived before their handler or middleware was ready to read them.
    total unread{0};
    /// HTTP/2 windows that have grown, and so allow that many more unread bytes.
    total windows{0};
    /// Responses that their clients have not taken yet.
    total unsent{0};
    /// WebSocket messages that have arrived in part.
    total messages{0};
};

/// A body or a message below this size is never refused for a total.
inline constexpr std::size_t small_body_bytes = 65'536;
/// A client that holds memory is dropped after this long without progress, if that memory `is_running_out`.
inline constexpr std::chrono::seconds max_stall_in_shortage{5};

[[nodiscard]] inline bool is_running_out(const byte_totals::total& used, std::uint64_t limit) noexcept {
    return used.load(std::memory_order_relaxed) > limit / 4 * 3;
}

/// One buffer's contribution to a total. For one thread at a time.
class byte_reservation {
public:
    /// Sizes up to this are not counted, so that a flood of large bodies cannot shut out small requests.
    static constexpr std::uint64_t negligible = 4096;

    byte_reservation() = default;
    ~byte_reservation() { clear(); }
    byte_reservation(const byte_reservation&) = delete;
    byte_reservation& operator=(const byte_reservation&) = delete;

    /// False if the share has grown and the total now exceeds `most`. The new size is counted either way.
    bool resize(std::uint64_t size, byte_totals::total& of, std::uint64_t most = UINT64_MAX) noexcept {
        size = size > negligible ? size : 0;
        const std::uint64_t before = std::exchange(size_, size);
        total_ = &of;
        return size == before || (of += size - before) <= most || size < before;
    }

    void clear() noexcept {
        if (size_ > 0) {
            *total_ -= std::exchange(size_, 0);
        }
    }

private:
    byte_totals::total* total_ = nullptr;
    std::uint64_t size_ = 0;
};

}  // namespace sluice::detail
