#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include <sluice/async/io_context.hpp>

#include "transport/socket_link.hpp"

namespace sluice::detail {

/// Moves the bytes of one I/O thread's connections, and reports each completed receive and send to its link.
/// This class does so with a `poller` and system calls, and `uring_transport` adds a ring to that.
///
/// Each turn does all the reads, then all the protocols' work, then all the writes. A system call leaves the
/// CPU's predictors and caches cold, so work between two calls can cost several times as much as in a batch.
class transport {
public:
    transport(async::io_context& context, std::unique_ptr<poller> sockets)
        : context_{&context}, poller_{std::move(sockets)} {}
    virtual ~transport() = default;
    transport(const transport&) = delete;
    transport& operator=(const transport&) = delete;

    /// Applies the link's `wanted`. Call it for a new link too. Throws `std::system_error`.
    virtual void update(socket_link& link);
    /// Closes the socket. Only `on_released` is sure to follow.
    virtual void close(socket_link& link) noexcept;
    /// The same for a link that may outlive whoever made it. Its `on_released` must call `let_go`.
    void close_and_keep(socket_link& link, std::shared_ptr<void> owner) noexcept;
    void let_go(const socket_link& link);

    /// Sends the link's output by the end of this turn, unless it is waiting for room then.
    void send(socket_link& link);
    /// Gives the result instead of reporting it.
    [[nodiscard]] static std::ptrdiff_t send_now(socket_link& link, int flags = 0) noexcept;
    /// Reads what the socket has now, to be reported later in the turn.
    virtual void receive_now(socket_link& link);
    /// Whether something that was received has not been reported yet, or is being reported.
    [[nodiscard]] bool has_read_from(const socket_link& link) const noexcept;
    /// While a read of that size is reported: whether it was a full one, and no later one is under way, so
    /// that the link can read on by itself.
    [[nodiscard]] bool may_read_on(const socket_link& link, std::ptrdiff_t size) const noexcept;
    /// Reports the pending reads, and does the pending writes, now.
    void complete();

    /// For listening sockets.
    [[nodiscard]] poller& sockets() noexcept { return *poller_; }

protected:
    struct transfer {
        socket_link* link;
        const char* bytes;
        std::ptrdiff_t result;
    };

    /// Sends for each of `writes_`, reports the results, and clears it.
    virtual void write_all();
    /// The bytes of these reads are no longer needed.
    virtual void reuse_buffers(std::span<const transfer>) noexcept {}

    void poll(socket_link& link, readiness wanted);
    void stop_polling(socket_link& link) noexcept;
    void add_read(const transfer& read);
    /// Has `complete` called in a later job.
    void schedule() noexcept;

    async::io_context* context_;
    std::unique_ptr<poller> poller_;
    std::vector<transfer> reads_;
    std::vector<transfer> writes_;

private:
    static constexpr std::size_t max_read_bytes = 65'536;
    /// After this long, finished responses are written without waiting for the batch's remaining handlers.
    static constexpr std::chrono::microseconds max_write_delay{250};

    [[nodiscard]] static std::size_t read_size_for(const socket_link& link) noexcept {
        return link.reads_in_place ? 1024 : max_read_bytes;
    }
    void run();

    std::unordered_map<const socket_link*, std::shared_ptr<void>> closing_;
    std::vector<transfer> reporting_;
    std::vector<char> room_ = std::vector<char>(2 * max_read_bytes);
    std::size_t used_ = 0;
    bool is_scheduled_ = false;
    bool is_completing_ = false;
    async::detail::member_callback<transport, &transport::run> job_{*this};
};

}  // namespace sluice::detail
