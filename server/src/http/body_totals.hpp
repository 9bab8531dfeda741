#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace sluice::detail {

/// The bytes that request bodies take, over all connections. `limits` has a bound for each.
struct body_totals {
    using total = std::atomic<std::uint64_t>;

    total in_memory{0};
    total in_files{0};
    /// Bytes that have arrived before their handler or middleware was ready to read them.
    total unread{0};
};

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
    bool resize(std::uint64_t size, body_totals::total& of, std::uint64_t most) noexcept {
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
    body_totals::total* total_ = nullptr;
    std::uint64_t size_ = 0;
};

}  // namespace sluice::detail
