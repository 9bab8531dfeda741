#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <liburing.h>

#include <sluice/async/clock.hpp>

namespace sluice::detail {

/// One io_uring, and the buffers that its receives fill. The kernel works for it only inside `submit` and
/// `wait`, which must always be called on the same thread.
class ring {
public:
    static constexpr std::uint16_t buffer_group = 0;
    /// Not a multiple of the page size, or the start of every request would compete for the same cache set.
    static constexpr std::size_t buffer_bytes = 8192 + 320;

    /// Throws `std::system_error`.
    explicit ring(unsigned submission_entries = 128);
    ~ring();
    ring(const ring&) = delete;
    ring& operator=(const ring&) = delete;

    /// Null if the submission queue is full.
    [[nodiscard]] io_uring_sqe* next_entry() noexcept { return io_uring_get_sqe(&ring_); }
    [[nodiscard]] bool has_unsubmitted() const noexcept { return io_uring_sq_ready(&ring_) > 0; }
    /// Whether there are entries to submit, or `submit` could give more completions.
    [[nodiscard]] bool has_work() const noexcept;
    /// Whether the kernel is holding completions back, because the completion queue was full.
    [[nodiscard]] bool has_overflowed() const noexcept { return io_uring_cq_has_overflow(&ring_); }

    /// Never waits.
    void submit() noexcept;
    /// Submits, and waits for a completion.
    void wait(std::optional<async::duration> longest) noexcept;
    template <class Action>
    void for_each_completion(Action action) {
        unsigned head = 0;
        unsigned count = 0;
        const io_uring_cqe* each = nullptr;
        io_uring_for_each_cqe(&ring_, head, each) {
            action(*each);
            ++count;
        }
        io_uring_cq_advance(&ring_, count);
    }

    /// Null unless the completion has taken a buffer.
    [[nodiscard]] const char* buffer_of(const io_uring_cqe& completion) const noexcept;
    /// Does nothing unless `bytes` came from `buffer_of`.
    void give_back(const char* bytes) noexcept;

    /// Whether the eventfd, always the same one, is written to when there is work, outside of `submit`.
    void notify(int eventfd, bool notifies);

private:
    static constexpr unsigned buffer_count = 128;
    /// The kernel wants it on a page of its own.
    struct alignas(65'536) buffer_list {
        std::array<io_uring_buf, buffer_count> entries{};
    };

    /// Binds the ring to the calling thread, unless it is bound.
    void enable() noexcept;
    [[nodiscard]] io_uring_buf_ring* free_buffers() const noexcept {
        return reinterpret_cast<io_uring_buf_ring*>(free_buffers_.get());
    }

    io_uring ring_{};
    std::vector<char> buffers_ = std::vector<char>(buffer_count * buffer_bytes);
    std::unique_ptr<buffer_list> free_buffers_{new buffer_list};
    bool is_enabled_ = false;
    bool notifies_ = false;
    bool has_eventfd_ = false;
};

}  // namespace sluice::detail
