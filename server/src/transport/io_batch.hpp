#pragma once

#include <chrono>
#include <string_view>
#include <vector>

#include <sluice/async/io_context.hpp>

namespace sluice::detail {

class connection;

/// Orders one turn of an I/O thread: all the reads, then all the protocols' work, then all the writes.
/// A system call leaves the CPU's predictors and caches cold, so work between two of them can cost
/// several times what it does beside more of the same.
///
/// A connection that closes is destroyed by a later job than the batch's own, so it need not leave.
class io_batch {
public:
    explicit io_batch(async::io_context& context) : context_{&context} {}

    /// Comes before each `receive`, and may do what is waiting.
    void make_room();
    /// Reads now, and calls `on_received` later in the turn.
    void receive(connection& from, int socket);
    /// Sends the connection's output later in the turn, and calls `on_sent`.
    void send(connection& to);
    /// Does now whatever is waiting.
    void complete();

private:
    struct transfer {
        connection* peer;
        const char* bytes;
        std::ptrdiff_t result;  // A count, or minus the error.
    };

    static constexpr std::size_t max_read_bytes = 65'536;
    /// Slow handlers hold back the answers of earlier ones no longer than this.
    static constexpr std::chrono::microseconds longest_hold{250};

    void schedule() noexcept;
    void run();
    void write_all();

    async::io_context* context_;
    std::vector<char> room_ = std::vector<char>(2 * max_read_bytes);
    std::size_t used_ = 0;
    std::vector<transfer> reads_;
    std::vector<transfer> writes_;
    bool scheduled_ = false;
    async::detail::member_job<io_batch, &io_batch::run> job_{*this};
};

}  // namespace sluice::detail
