#pragma once

#include <cstdint>

namespace sluice::detail {

/// Marks one batch of socket reads on this thread. All its requests arrived before it began, so one `stat` of
/// a file during the batch is fresh enough for them all.
class read_batch {
public:
    read_batch() noexcept {
        is_open = true;
        invalidate();
    }
    ~read_batch() { is_open = false; }
    read_batch(const read_batch&) = delete;
    read_batch& operator=(const read_batch&) = delete;

    /// A key for cached look-ups. Zero outside a batch.
    [[nodiscard]] static std::uint64_t number() noexcept { return is_open ? count : 0; }
    /// For when the user's code runs, which may change a file.
    static void invalidate() noexcept { ++count; }

private:
    static inline constinit thread_local std::uint64_t count = 0;
    static inline constinit thread_local bool is_open = false;
};

}  // namespace sluice::detail
