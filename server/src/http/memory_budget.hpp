#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "http/limits.hpp"

namespace sluice::detail {

enum class memory_use : std::uint8_t {
    bodies,       ///< Of requests, and of upstreams' answers.
    unread,       ///< Bytes that have arrived before their handler or middleware was ready to read them.
    unsent,       ///< Responses that their clients have not taken yet.
    messages,     ///< WebSocket messages that have arrived in part.
    connections,  ///< Their own state, their requests' heads, and their WebSockets' queues.
    sockets,      ///< The kernel's buffers.
    tmpfs,        ///< Temporary files on a file system in memory.
    jobs,         ///< Submissions on their way to the store, and a store in memory.
    spare,        ///< Buffers that are kept for the next response.
    cache,        ///< The answers of cached routes.
    // These two are not memory. They only have a cap.
    files,
    windows,  ///< HTTP/2 windows that have grown, and so allow that many more unread bytes.
};

/// What is lacking, if anything.
enum class memory_shortage : std::uint8_t { none, cap, budget };

/// Nothing up to this size is refused, so that a flood of large bodies cannot shut out small requests.
inline constexpr std::size_t negligible_bytes = 4096;
/// An answer below this size is never refused for a cap.
inline constexpr std::size_t small_body_bytes = 65'536;
/// A client that holds memory is dropped after this long without progress, if that memory `is_running_out`.
inline constexpr std::chrono::seconds max_stall_in_shortage{5};

class memory_ledger;

/// The memory that clients can make the server hold: one size for all of it, and a cap for some uses. To take
/// part, count a buffer with a reservation, and ask `shortage_for` before it grows by much.
///
/// - A `byte_reservation` charges a `memory_account`, and so a client. When the budget is exceeded, the
///   accounts of whoever holds most are evicted.
/// - A `shared_reservation` is for what belongs to no client or to no thread. Nothing evicts it, so its owner
///   must stop, or give back, while the memory `is_running_out`.
///
/// Safe from any thread. Each thread counts on a page of its own, and only a question adds the pages up.
class memory_budget {
public:
    memory_budget();
    ~memory_budget();
    memory_budget(const memory_budget&) = delete;
    memory_budget& operator=(const memory_budget&) = delete;

    /// Once, before any other thread uses it. Until then nothing is limited.
    void configure(const limits& bounds, std::optional<std::uint32_t> seed = {});
    [[nodiscard]] bool is_configured() const noexcept { return size() != unlimited; }
    /// Two fifths of what is left under the `limit` of a process that `holds` so much already. The rest is
    /// for running handlers, for the allocator, and for the time that evictions take.
    [[nodiscard]] static std::uint64_t usual_size(std::uint64_t limit, std::uint64_t holds) noexcept;

    [[nodiscard]] std::uint64_t size() const noexcept { return size_.load(std::memory_order_relaxed); }
    void resize(std::uint64_t bytes) noexcept;
    [[nodiscard]] std::uint64_t cap(memory_use use) const noexcept { return caps_[index_of(use)]; }
    [[nodiscard]] std::uint64_t used() const noexcept;
    [[nodiscard]] std::uint64_t used(memory_use use) const noexcept;
    [[nodiscard]] bool files_take_memory() const noexcept { return files_take_memory_; }

    /// Whether over a quarter is in use. It is one load of a flag that seldom changes, so any path may ask.
    [[nodiscard]] bool is_tight() const noexcept { return is_tight_.load(std::memory_order_relaxed); }
    /// Whether over three quarters are in use, of the budget or of that use's cap.
    [[nodiscard]] bool is_running_out(memory_use use) const noexcept;

    /// Whether the client may hold that much more. It may if there is room, or if evicting from the
    /// clients that hold more than it would makes room (max-min fairness).
    [[nodiscard]] memory_shortage shortage_for(std::uint64_t client, memory_use use,
                                               std::uint64_t bytes) const noexcept;
    /// The part of that question which concerns the use's cap.
    [[nodiscard]] bool is_within_cap(std::uint64_t client, memory_use use,
                                     std::uint64_t bytes) const noexcept;
    /// Never less than the truth, and seldom more.
    [[nodiscard]] std::uint64_t held_by(std::uint64_t client) const noexcept;
    /// What a buffer of that size counts as. One answer may be larger than the budget, if it is alone.
    [[nodiscard]] std::uint64_t counted_size(memory_use use, std::uint64_t bytes) const noexcept;

private:
    friend memory_ledger;
    friend class memory_account;
    friend class shared_reservation;
    struct page;

    static constexpr std::uint64_t unlimited = UINT64_MAX / 4;
    static constexpr std::size_t use_count = static_cast<std::size_t>(memory_use::windows) + 1;
    static constexpr std::size_t index_of(memory_use use) noexcept { return static_cast<std::size_t>(use); }

    /// Those who hold most are refused beyond this, and evictions go down to it.
    [[nodiscard]] std::uint64_t soft_limit() const noexcept { return size() / 8 * 7; }
    /// So little that it is not worth a refusal.
    [[nodiscard]] std::uint64_t small_client_bytes() const noexcept { return size() / 128; }
    /// Without what evicted accounts are about to give back.
    [[nodiscard]] std::uint64_t staying() const noexcept;
    [[nodiscard]] std::uint64_t held_in(std::size_t slot) const noexcept;
    /// Whether all that clients hold above `level` comes to `needed`.
    [[nodiscard]] bool is_held_above(std::uint64_t level, std::uint64_t needed) const noexcept;
    [[nodiscard]] std::uint64_t max_held() const noexcept;
    [[nodiscard]] std::array<std::size_t, 2> slots_of(std::uint64_t client) const noexcept;
    template <class Read>
    [[nodiscard]] std::uint64_t sum(Read read) const noexcept;
    [[nodiscard]] page& take_page();
    /// Sets `is_tight`, and starts evictions if they are due.
    void review() noexcept;

    std::atomic<std::uint64_t> size_{unlimited};
    std::array<std::uint64_t, use_count> caps_{};
    bool files_take_memory_ = false;
    std::uint64_t seed_ = 0;
    std::atomic<page*> pages_{nullptr};  // A list that only grows.
    std::atomic<bool> is_tight_{false};
    alignas(64) std::array<std::atomic<std::uint64_t>, use_count> shared_{};
};

/// One buffer's part of the budget, charged to no client. For one thread at a time, which may be any.
class shared_reservation {
public:
    shared_reservation() = default;
    ~shared_reservation() { clear(); }
    shared_reservation(const shared_reservation&) = delete;
    shared_reservation& operator=(const shared_reservation&) = delete;

    /// False if it has grown, and the use now exceeds its cap. The new size is counted either way, unless it
    /// is negligible.
    bool resize(std::uint64_t size, memory_use use, memory_budget& budget) noexcept;
    void clear() noexcept {
        if (size_ > 0) {
            resize(0, use_, *budget_);
        }
    }

private:
    memory_budget* budget_ = nullptr;
    std::uint64_t size_ = 0;
    memory_use use_{};
};

}  // namespace sluice::detail
