#include "transport/ring.hpp"

#include <atomic>
#include <functional>
#include <system_error>
#include <utility>

namespace sluice::detail {
namespace {

void require_success(int result, const char* call) {
    if (result < 0) {
        throw std::system_error{-result, std::generic_category(), call};
    }
}

/// Any other error means that the ring is misused, and ends the program: its entries refer to connections.
void require_passing_error(int result) noexcept {
    if (result != -EINTR && result != -ETIME && result != -EAGAIN && result != -EBUSY && result != -ENOMEM) {
        require_success(result, "io_uring_enter");
    }
}

}  // namespace

ring::ring(unsigned submission_entries) {
    io_uring_params parameters{};
    parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG |
                       IORING_SETUP_SUBMIT_ALL | IORING_SETUP_R_DISABLED | IORING_SETUP_CQSIZE;
    parameters.cq_entries = 4 * submission_entries;
    require_success(io_uring_queue_init_params(submission_entries, &ring_, &parameters), "io_uring_setup");
    try {
        io_uring_buf_reg registration{};
        registration.ring_addr = reinterpret_cast<std::uintptr_t>(free_buffers());
        registration.ring_entries = buffer_count;
        registration.bgid = buffer_group;
        require_success(io_uring_register_buf_ring(&ring_, &registration, 0), "io_uring_register");
        // A filter may forbid only this call. A ring that is not enabled yet answers it with EBADFD.
        const int entered = io_uring_get_events(&ring_);
        require_success(entered == -EBADFD ? 0 : entered, "io_uring_enter");
    } catch (...) {
        io_uring_queue_exit(&ring_);
        throw;
    }
    for (std::size_t index = 0; index < buffer_count; ++index) {
        give_back(&buffers_[index * buffer_bytes]);
    }
}

ring::~ring() {
    io_uring_queue_exit(&ring_);
}

void ring::enable() noexcept {
    if (std::exchange(is_enabled_, true)) {
        return;
    }
    // liburing 2.3 declares `io_uring_enable_rings`, but does not export it.
    require_success(
        io_uring_register(static_cast<unsigned>(ring_.ring_fd), IORING_REGISTER_ENABLE_RINGS, nullptr, 0),
        "io_uring_register");
}

bool ring::has_work() const noexcept {
    constexpr unsigned pending = IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW;
    return has_unsubmitted() || (std::atomic_ref{*ring_.sq.kflags}.load() & pending) != 0;
}

void ring::submit() noexcept {
    enable();
    // The caller asks `has_work` afterwards, so it misses nothing that comes while the eventfd is off.
    if (notifies_) {
        std::atomic_ref{*ring_.cq.kflags}.store(IORING_CQ_EVENTFD_DISABLED);
    }
    require_passing_error(io_uring_submit_and_get_events(&ring_));
    if (notifies_) {
        std::atomic_ref{*ring_.cq.kflags}.store(0);
    }
}

void ring::wait(std::optional<async::duration> longest) noexcept {
    using namespace std::chrono_literals;
    enable();
    const std::chrono::nanoseconds length = longest.value_or(0s);
    __kernel_timespec timeout{.tv_sec = length / 1s, .tv_nsec = (length % 1s).count()};
    io_uring_getevents_arg until{};
    until.ts = longest ? reinterpret_cast<std::uintptr_t>(&timeout) : 0;
    // Without this flag of Linux 6.15, which liburing 2.3 cannot pass, the sleep counts as waiting for a
    // disk.
    constexpr unsigned feature_no_iowait = 1U << 17U;
    constexpr unsigned enter_no_iowait = 1U << 7U;
    const unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG |
                           ((ring_.features & feature_no_iowait) != 0 ? enter_no_iowait : 0);
    ring_.sq.sqe_head = ring_.sq.sqe_tail;
    std::atomic_ref{*ring_.sq.ktail}.store(ring_.sq.sqe_tail, std::memory_order_release);
    require_passing_error(io_uring_enter2(static_cast<unsigned>(ring_.ring_fd), io_uring_sq_ready(&ring_), 1,
                                          flags, reinterpret_cast<sigset_t*>(&until), sizeof until));
}

const char* ring::buffer_of(const io_uring_cqe& completion) const noexcept {
    return (completion.flags & IORING_CQE_F_BUFFER) != 0
               ? &buffers_[(completion.flags >> IORING_CQE_BUFFER_SHIFT) * buffer_bytes]
               : nullptr;
}

void ring::give_back(const char* bytes) noexcept {
    if (std::less{}(bytes, buffers_.data()) || std::less{}(&buffers_.back(), bytes)) {
        return;
    }
    const auto offset = static_cast<std::size_t>(bytes - buffers_.data());
    io_uring_buf_ring_add(free_buffers(), &buffers_[offset], buffer_bytes,
                          static_cast<std::uint16_t>(offset / buffer_bytes),
                          io_uring_buf_ring_mask(buffer_count), 0);
    io_uring_buf_ring_advance(free_buffers(), 1);
}

void ring::notify(int eventfd, bool notifies) {
    if (!has_eventfd_) {
        require_success(io_uring_register_eventfd(&ring_, eventfd), "io_uring_register");
        has_eventfd_ = true;
    }
    notifies_ = notifies;
    std::atomic_ref{*ring_.cq.kflags}.store(notifies ? 0 : IORING_CQ_EVENTFD_DISABLED);
}

}  // namespace sluice::detail
